/* The process's one cache, for jobs, aggregates and replies. It takes at most half the memory
 * budget, and gives that back, least recently used first, when requests need it.
 *
 * Whoever first misses a key owns it until it is filled, and others wait for that instead of doing
 * the same work. To rule out deadlock, fill or give up what you own before you wait for anything of
 * the same kind.
 *
 * An entry has tags for what it was computed from: names, and stretches of time. Invalidating a tag
 * ends the entries that have it, also those that are still being computed. Tags are hashed, so now
 * and then an unrelated entry ends too. */
#pragma once

#include <stdint.h>

#include "base/span.h"
#include "base/str.h"

struct cache_tags {
    uint32_t *items;
    size_t count, capacity;
};

void cache_tag_name(struct arena *arena, struct cache_tags *tags, struct str name);
/* By whole days. */
void cache_tag_time(struct arena *arena, struct cache_tags *tags, struct span span);

void cache_invalidate(struct cache_tags tags);
/* Grows with each invalidation. Read it before the data that an entry will be computed from. */
uint32_t cache_epoch(void);

enum cache_state { CACHE_HIT, CACHE_OWNED, CACHE_BUSY };

struct cached {
    enum cache_state state;
    /* Of a hit. */
    const void *value;
    int64_t expires_ms; /* by the monotonic clock */
    struct cache_tags tags;
    const void *expired_value; /* for the owner: what the key held before, if that is still there */
    /* The owner sets this for one of many that are asked for in a cycle, as running jobs are by
     * alerts. A full cache drops it rather than evict another such entry, which would be the next
     * one needed. */
    bool is_cyclic;
    struct cache_entry *entry;
};

/* What this gives stays alive as long as `holder`, and an owned entry that was not filled by then
 * is given up. An empty key gives an owned entry that nobody else sees. An entry that is younger
 * than `tolerance_ms` is a hit even if it has expired. */
struct cached cache_open(struct arena *holder, struct str key, uint32_t epoch,
                         int64_t tolerance_ms);

/* The lifetime of a value that only its owner may use. Those who wait compute their own. */
#define LIFETIME_PRIVATE_MS (-TIME_MAX_MS)

/* Takes over `contents`, a child arena that holds `value`. Makes `cached` a hit. With a lifetime of
 * 0, only those who wait already get it. */
void cache_fill(struct cached *cached, struct arena *contents, const void *value,
                int64_t lifetime_ms, struct cache_tags tags);
void cache_give_up(struct cached *cached);

/* For a busy entry. False if its owner gave up, or has filled it from data that is out of date;
 * open it again then. Unwinds if cancelled. */
bool cache_wait(struct cached *cached);

/* Forgets everything. What is in use lasts until its holders end. */
void cache_flush(void);
/* For memory_set_reclaimer(). */
bool cache_reclaim(size_t bytes);
