#include "base/map.h"

#include <xxhash.h>

#include "base/array.h"

static uint64_t hash_seed;

void hash_set_seed(uint64_t seed)
{
    hash_seed = seed;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    return XXH3_64bits_withSeed(bytes, length, hash_seed);
}

static uint32_t *find_slot(const struct map *map, struct str key, uint64_t hash)
{
    size_t mask = map->slot_count - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        uint32_t index = map->slots[at];
        if (!index ||
            (map->items[index - 1].hash == hash && str_equal(map->items[index - 1].key, key)))
            return &map->slots[at];
    }
}

void *map_get(const struct map *map, struct str key)
{
    uint32_t index = map->count ? *find_slot(map, key, hash_bytes(key.ptr, key.len)) : 0;
    return index ? map->items[index - 1].value : NULL;
}

static void grow_slots(struct map *map)
{
    size_t slot_count = map->slot_count ? map->slot_count * 2 : 16;
    map->slots = ARENA_ARRAY(map->arena, uint32_t, slot_count);
    map->slot_count = slot_count;
    for (size_t i = 0; i < map->count; i++) {
        size_t at = map->items[i].hash & (slot_count - 1);
        while (map->slots[at])
            at = (at + 1) & (slot_count - 1);
        map->slots[at] = (uint32_t)(i + 1);
    }
}

struct map_entry *map_entry(struct map *map, struct str key)
{
    if (map->count * 2 >= map->slot_count)
        grow_slots(map);
    uint64_t hash = hash_bytes(key.ptr, key.len);
    uint32_t *slot = find_slot(map, key, hash);
    if (!*slot) {
        struct map_entry entry = {.key = str_copy(map->arena, key), .hash = hash};
        ARRAY_PUSH(map->arena, map, entry);
        *slot = (uint32_t)map->count;
    }
    return &map->items[*slot - 1];
}

uint64_t hash_stable(struct str bytes)
{
    return XXH3_64bits(bytes.ptr, bytes.len);
}
