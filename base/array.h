/* Growing arrays in an arena: any struct with `items`, `count` and `capacity`. The zero value is
 * empty. Pushing may move the items. The macros evaluate `array` more than once. */
#pragma once

#include <stdlib.h>

#include "base/arena.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Appends the value given last, which may be a compound literal and must not read `array`. */
#define ARRAY_PUSH(arena, array, ...)                                                              \
    ((array)->items = array_make_room(arena, (array)->items, (array)->count, &(array)->capacity,   \
                                      sizeof(__typeof__(*(array)->items))),                        \
     (void)((array)->items[(array)->count++] = (__VA_ARGS__)))

/* Appends all the items of another array, which is evaluated once. */
#define ARRAY_APPEND(arena, array, more)                                                           \
    do {                                                                                           \
        const __typeof__(more) appended_ = (more);                                                 \
        for (size_t at_ = 0; at_ < appended_.count; at_++)                                         \
            ARRAY_PUSH(arena, array, appended_.items[at_]);                                        \
    } while (0)

#define ARRAY_LAST(array) (&(array)->items[(array)->count - 1])

#define ARRAY_SORT(array, compare)                                                                 \
    array_sort((array)->items, (array)->count, sizeof(__typeof__(*(array)->items)), compare)

#define COUNT_OF(table) (sizeof(table) / sizeof(__typeof__((table)[0])))
/* These evaluate their arguments twice. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif

/* An array of capacity 0 that has items borrows them; they are copied before the first push. */
static inline void *array_make_room(struct arena *arena, void *items, size_t count,
                                    size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t wanted = count < 4 ? 8 : count * 2;
    void *owned = *capacity ? items : arena_copy(arena, items, count, item_size);
    void *grown = arena_resize(arena, owned, count, wanted, item_size);
    *capacity = wanted;
    return grown;
}

/* Most arrays come in order, which is far quicker to see than to bring about. */
static inline void array_sort(void *items, size_t count, size_t item_size,
                              int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        const char *item = (const char *)items + i * item_size;
        if (compare(item - item_size, item) > 0) {
            qsort(items, count, item_size, compare);
            return;
        }
    }
}
