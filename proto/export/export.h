/* VictoriaMetrics's exports, native and JSON, as one thing: a table of series whose samples stay
 * encoded until they are asked for. Bytes that do not frame or decode exactly are ERROR_UPSTREAM.
 */
#pragma once

#include "base/series.h"

enum export_format {
    EXPORT_NATIVE_1_79, /* before 1.82.0 */
    EXPORT_NATIVE_1_82,
    EXPORT_JSON,
};

struct export_piece {
    struct export_piece *next;
    struct str bytes;
};

struct export_series {
    struct labels labels;
    enum export_format format;
    struct export_piece *pieces; /* its blocks or lines, for export_decode() */
};

/* In no order, each label set once. It points into the body that it was read from. */
struct export_table {
    struct export_series *items;
    size_t count, capacity;
};

/* Reads the framing and the labels of a whole reply, and fails for one in another layout. A reply
 * that was cut exactly between blocks or lines looks whole; only HTTP can tell. */
bool export_index(struct arena *arena, enum export_format format, struct str body,
                  struct export_table *table, struct error *error);

/* Buffers that are reused from series to series. It remembers the last few blocks of timestamps,
 * which the series of one node share, so decode those in a row.
 * One thread uses it at a time; several may decode from one table. */
struct export_decoder;
struct export_decoder *export_decoder_new(struct arena *arena);

/* The series' samples within `span`, in order, without repeats, with stale markers. They are the
 * decoder's, may be overwritten by the caller, and last until its next use. */
bool export_decode(struct export_decoder *decoder, const struct export_series *series,
                   struct span span, struct samples *samples, struct error *error);

/* Finds the native layout under which `native` holds the same samples within `span` as `json`, a
 * reply to the same request. EXPORT_JSON if there is none, or no sample to judge by. */
enum export_format export_detect(struct arena *arena, struct str native, struct str json,
                                 struct span span);
