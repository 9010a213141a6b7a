/* Variable-length integers, as protobuf, Prometheus's chunks and VictoriaMetrics's blocks use them:
 * seven bits a byte, the low ones first. Signed ones are zigzag-coded. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

enum { VARINT_MAX_BYTES = 10 };

static inline uint64_t zigzag_encode(int64_t value)
{
    return (uint64_t)value << 1 ^ (0 - ((uint64_t)value >> 63));
}

static inline int64_t zigzag_decode(uint64_t code)
{
    return (int64_t)(code >> 1 ^ (0 - (code & 1)));
}

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

/* Returns the end of what it wrote. */
static inline char *varint_write(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out = (char)value;
    return out + 1;
}

static inline void varint_put(struct buffer *out, uint64_t value)
{
    const char *end = varint_write(buffer_reserve(out, VARINT_MAX_BYTES), value);
    out->len = (size_t)(end - out->data);
}

/* Reads one from the start of `rest`. False if it is cut or has over 64 bits. */
static inline bool varint_take(struct str *rest, uint64_t *value)
{
    struct str bytes = *rest;
    uint64_t code = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        uint64_t byte = (uint8_t)bytes.ptr[i];
        if (i == VARINT_MAX_BYTES - 1 && byte > 1)
            return false;
        code |= (byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            *rest = (struct str){bytes.ptr + i + 1, bytes.len - i - 1};
            *value = code;
            return true;
        }
    }
    return false;
}
