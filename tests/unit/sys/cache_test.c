#include <unistd.h>

#include "base/guard.h"
#include "base/memory.h"
#include "sys/cache.h"
#include "sys/thread.h"
#include "tests/unit/base/fixture.h"

static struct cached open_now(struct arena *holder, const char *key)
{
    return cache_open(holder, str_of(key), cache_epoch(), 0);
}

static void fill(struct arena *holder, struct cached *cached, const char *value, size_t bytes,
                 int64_t lifetime_ms, struct cache_tags tags)
{
    assert_int_equal(cached->state, CACHE_OWNED);
    struct arena *contents = arena_new(holder);
    arena_alloc_raw(contents, bytes, 1);
    cache_fill(cached, contents, str_copy(contents, str_of(value)).ptr, lifetime_ms, tags);
}

static void put(const char *key, size_t bytes, int64_t lifetime_ms, struct cache_tags tags)
{
    struct arena *holder = arena_new(arena);
    struct cached cached = open_now(holder, key);
    fill(holder, &cached, key, bytes, lifetime_ms, tags);
    arena_free(holder);
}

static bool has(const char *key)
{
    struct arena *holder = arena_new(arena);
    struct cached cached = open_now(holder, key);
    if (cached.state == CACHE_HIT)
        assert_string_equal(cached.value, key);
    arena_free(holder);
    return cached.state == CACHE_HIT;
}

static struct cache_tags named(const char *name)
{
    struct cache_tags tags = {0};
    cache_tag_name(arena, &tags, str_of(name));
    return tags;
}

static struct cache_tags days(int64_t first, int64_t last)
{
    struct cache_tags tags = {0};
    cache_tag_time(arena, &tags, (struct span){first * DAY_MS + 1, last * DAY_MS + 1});
    return tags;
}

static const struct cache_tags untagged;

TEST(test_an_expired_entry_serves_a_tolerant_reader_and_outlives_a_failed_successor)
{
    put("brief", 0, 1, untagged);
    usleep(3000);
    assert_false(has("brief"));
    struct arena *holder = arena_new(arena);
    assert_int_equal(cache_open(holder, STR("brief"), cache_epoch(), HOUR_MS).state, CACHE_HIT);
    struct cached successor = open_now(holder, "brief");
    assert_string_equal(successor.expired_value, "brief");
    cache_flush();
    cache_give_up(&successor);
    assert_null(open_now(holder, "brief").expired_value);
    arena_free(holder);
}

TEST(test_an_entry_lasts_for_its_lifetime_and_then_seeds_its_successor)
{
    put("long", 0, HOUR_MS, untagged);
    put("short", 0, 1, untagged);
    put("never", 0, 0, untagged);
    usleep(3000);
    struct arena *holder = arena_new(arena);
    struct cached successor = open_now(holder, "short");
    assert_int_equal(successor.state, CACHE_OWNED);
    assert_string_equal(successor.expired_value, "short");
    arena_free(holder);
    assert_true(has("long"));
    assert_false(has("never"));
}

TEST(test_an_empty_key_is_never_shared)
{
    put("", 0, HOUR_MS, untagged);
    assert_false(has(""));
}

static void *fill_soon(void *context)
{
    struct arena *holder = arena_new(NULL);
    usleep(30000);
    struct arena *contents = arena_new(holder);
    cache_fill(context, contents, "made once", 0, untagged);
    arena_free(holder);
    return NULL;
}

static int background_steps;

static void count_step(void)
{
    background_steps++;
}

TEST(test_a_waiter_gets_the_owners_value_and_its_background_work_goes_on)
{
    struct arena *holder = arena_new(arena);
    struct cached owner = open_now(holder, "shared");
    struct cached waiter = open_now(holder, "shared");
    assert_int_equal(waiter.state, CACHE_BUSY);
    pthread_t thread;
    assert_true(thread_start(&thread, "owner", fill_soon, &owner));
    guard_set_background(count_step);
    assert_true(cache_wait(&waiter));
    guard_set_background(NULL);
    pthread_join(thread, NULL);
    assert_string_equal(waiter.value, "made once");
    assert_true(background_steps > 0);
    arena_free(holder);
}

TEST(test_an_owner_that_ends_frees_its_waiters)
{
    struct arena *owner = arena_new(arena);
    struct arena *holder = arena_new(arena);
    open_now(owner, "dropped");
    struct cached waiter = open_now(holder, "dropped");
    arena_free(owner);
    assert_false(cache_wait(&waiter));
    assert_int_equal(open_now(holder, "dropped").state, CACHE_OWNED);
    arena_free(holder);
}

TEST(test_invalidating_a_tag_ends_only_its_entries)
{
    put("job 1", 0, HOUR_MS, named("1"));
    put("job 2", 0, HOUR_MS, named("2"));
    put("week", 0, HOUR_MS, days(100, 106));
    put("later", 0, HOUR_MS, days(107, 107));
    cache_invalidate(named("1"));
    cache_invalidate(days(106, 106));
    assert_false(has("job 1") || has("week"));
    assert_true(has("job 2") && has("later"));
    put("job 1", 0, HOUR_MS, named("1"));
    assert_true(has("job 1"));
}

TEST(test_what_was_being_computed_during_an_invalidation_is_not_kept_or_shared)
{
    struct arena *holder = arena_new(arena);
    struct cached owner = open_now(holder, "racing");
    cache_invalidate(named("3"));
    struct cached waiter = open_now(holder, "racing");
    fill(holder, &owner, "racing", 0, HOUR_MS, named("3"));
    assert_false(cache_wait(&waiter));
    assert_false(has("racing"));
    assert_null(open_now(holder, "racing").expired_value);
    arena_free(holder);
}

TEST(test_the_least_recently_used_go_first_and_held_ones_stay)
{
    enum { MIB = 1 << 20 };
    cache_flush();
    memory_set_limit((size_t)7 * MIB); /* of which the cache has half */
    put("held", MIB, HOUR_MS, untagged);
    struct arena *holder = arena_new(arena);
    open_now(holder, "held");
    put("old", MIB, HOUR_MS, untagged);
    put("used", MIB, HOUR_MS, untagged);
    put("new", MIB, HOUR_MS, untagged);
    assert_false(has("old"));
    assert_true(has("new") && has("used"));
    assert_true(cache_reclaim(1));
    assert_false(has("new"));
    assert_true(has("used") && has("held"));
    arena_free(holder);
    memory_set_limit(0);
}

TEST(test_cyclic_entries_do_not_push_each_other_out)
{
    enum { MIB = 1 << 20 };
    static const char *const keys[] = {"a", "b", "c", "d", "e"};
    cache_flush();
    memory_set_limit((size_t)7 * MIB);
    put("other", MIB, HOUR_MS, untagged);
    int hits = 0;
    for (size_t i = 0; i < 2 * COUNT_OF(keys); i++) {
        struct arena *holder = arena_new(arena);
        struct cached cached = open_now(holder, keys[i % COUNT_OF(keys)]);
        cached.is_cyclic = true;
        hits += cached.state == CACHE_HIT;
        if (cached.state != CACHE_HIT)
            fill(holder, &cached, keys[i % COUNT_OF(keys)], MIB, HOUR_MS, untagged);
        arena_free(holder);
    }
    assert_int_equal(hits, 3);
    assert_false(has("other"));
    put("other", MIB, HOUR_MS, untagged);
    assert_true(has("other"));
    memory_set_limit(0);
}

TEST(test_a_flush_leaves_what_is_in_use_readable)
{
    put("in use", 0, HOUR_MS, untagged);
    struct arena *holder = arena_new(arena);
    struct cached cached = open_now(holder, "in use");
    cache_flush();
    assert_false(has("in use"));
    assert_string_equal(cached.value, "in use");
    arena_free(holder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_entry_lasts_for_its_lifetime_and_then_seeds_its_successor),
        cmocka_unit_test(
            test_an_expired_entry_serves_a_tolerant_reader_and_outlives_a_failed_successor),
        cmocka_unit_test(test_an_empty_key_is_never_shared),
        cmocka_unit_test(test_a_waiter_gets_the_owners_value_and_its_background_work_goes_on),
        cmocka_unit_test(test_an_owner_that_ends_frees_its_waiters),
        cmocka_unit_test(test_invalidating_a_tag_ends_only_its_entries),
        cmocka_unit_test(test_what_was_being_computed_during_an_invalidation_is_not_kept_or_shared),
        cmocka_unit_test(test_the_least_recently_used_go_first_and_held_ones_stay),
        cmocka_unit_test(test_cyclic_entries_do_not_push_each_other_out),
        cmocka_unit_test(test_a_flush_leaves_what_is_in_use_readable),
    };
    return RUN_TESTS(tests);
}
