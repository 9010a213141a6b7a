#include "base/guard.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

struct guard {
    jmp_buf landing;
    struct guard *outer;
    const atomic_int *stop;
    struct error *error;
};

static _Thread_local struct guard *innermost;
static _Thread_local void (*background)(void);

bool guard_run(guarded_fn work, void *context, const atomic_int *stop, struct error *error)
{
    struct guard guard; /* zeroing its landing would cost more than all the rest */
    guard.outer = innermost;
    guard.stop = stop;
    guard.error = error;
    volatile bool succeeded = false;
    if (!innermost)
        memory_begin_task();
    innermost = &guard;
    if (setjmp(guard.landing) == 0)
        succeeded = work(context, error);
    innermost = guard.outer;
    return succeeded;
}

const atomic_int *guard_stop(void)
{
    return innermost ? innermost->stop : NULL;
}

void guard_set_background(void (*step)(void))
{
    background = step;
}

void guard_run_background(void)
{
    if (background)
        background();
}

void guard_poll(void)
{
    guard_run_background();
    const atomic_int *stop = guard_stop();
    int reason = stop ? atomic_load_explicit(stop, memory_order_relaxed) : ERROR_NONE;
    if (reason == ERROR_TIMEOUT)
        guard_raise(ERROR_TIMEOUT, "the query timed out; ask for less, or raise its timeout");
    if (reason != ERROR_NONE)
        guard_raise(ERROR_CANCELED, "the query was canceled");
}

void guard_raise(enum error_kind kind, const char *format, ...)
{
    struct error unguarded;
    va_list arguments;
    va_start(arguments, format);
    error_set_va(innermost ? innermost->error : &unguarded, kind, format, arguments);
    va_end(arguments);
    if (innermost)
        longjmp(innermost->landing, 1);
    (void)fprintf(stderr, "jobscope: %s\n", unguarded.message);
    _Exit(EXIT_FAILURE);
}
