/* The inside of `struct upstream`: which URL to try, and how to reach it. */
#pragma once

#include <curl/curl.h>

#include "sys/client/upstream.h"

/* Keeps the upstream alive for as long as `arena`. */
void upstream_pin(struct arena *arena, struct upstream *upstream);

/* The first URL outside the bit set `tried` that has not failed lately, or else the first outside
 * it. Returns false if all were tried. */
bool upstream_choose(struct upstream *upstream, unsigned tried, size_t *index);
size_t upstream_untried(const struct upstream *upstream, unsigned tried);
/* How soon a URL must begin to answer; 0 for no limit. A URL that has failed may still hang, so it
 * gets little time while one outside `tried` is well. */
int64_t upstream_patience_ms(const struct upstream *upstream, size_t index, unsigned tried);
/* `cause` is NULL for a URL that has answered. */
void upstream_report(struct upstream *upstream, size_t index, const char *cause);

bool upstream_is_database(const struct upstream *upstream);

/* Up to 64 libcurl handles are kept for any thread to take, which saves about 4% of the cost of
 * relaying. NULL without memory. */
CURL *upstream_take_handle(struct upstream *upstream);
void upstream_keep_handle(struct upstream *upstream, CURL *easy);

enum payload_kind { PAYLOAD_FORM, PAYLOAD_BYTES, PAYLOAD_PROTOBUF, PAYLOAD_KINDS };

/* Sets the credentials, certificates, time-outs and headers. */
void upstream_prepare(const struct upstream *upstream, size_t index, CURL *easy,
                      enum payload_kind payload);
