/* Downloads samples through VictoriaMetrics's exports. */
#include "base/array.h"
#include "engine/tsdb/victoria/victoria.h"

/* A native reply of no series is only the requested range. */
enum { NATIVE_HEADER_BYTES = 16 };

struct export_download {
    struct querier *querier;
    struct arena *arena;
    struct str matches;
    struct span span;
    size_t max_bytes, expected_bytes;
    struct fetch *fetch;
    bool as_json;
};

struct str export_form(const struct querier *querier, struct arena *arena, struct str matches,
                       struct span span)
{
    /* Widened, because 1.79 misses a sample at midnight when a range ends there. */
    return api_span_form(querier, arena, matches, (struct span){span.from_ms, span.to_ms + 1});
}

static void send_request(struct export_download *download, bool as_json)
{
    download->as_json = as_json;
    struct upstream_request request = {
        as_json ? JSON_EXPORT_PATH : NATIVE_EXPORT_PATH,
        export_form(download->querier, download->arena, download->matches, download->span),
        .max_reply_bytes = download->max_bytes, .expected_reply_bytes = download->expected_bytes};
    download->fetch = api_send(download->querier, download->arena, request);
}

struct download *export_start(struct querier *querier, struct arena *arena,
                              struct select_request request)
{
    struct export_download *download = ARENA_NEW(arena, struct export_download);
    *download = (struct export_download){querier,
                                         arena,
                                         api_match_form(querier, arena, request.selectors),
                                         request.span,
                                         request.max_bytes,
                                         request.expected_bytes};
    enum export_format format;
    send_request(download, layout_known(querier->tsdb, &format) && format == EXPORT_JSON);
    return (struct download *)download;
}

/* Such as a gateway that lets only the JSON export through. */
static bool native_is_refused(const struct upstream_reply *reply, const struct error *error)
{
    return reply->status == 403 || reply->status == 404 || reply->status == 405 ||
           reply->status == 501 ||
           (reply->status == 400 && (strstr(error->message, "unsupported path") ||
                                     strstr(error->message, "missing route")));
}

static bool receive(struct export_download *download, struct str *body, enum export_format *format,
                    struct error *error)
{
    struct upstream_reply reply = {0};
    struct querier *querier = download->querier;
    bool received = api_wait(querier, download->fetch, &reply, error);
    if (!received && limits_learn_from(querier->tsdb, error)) {
        send_request(download, download->as_json);
        received = api_wait(querier, download->fetch, &reply, error);
    }
    *body = reply.body;
    if (download->as_json) {
        *format = EXPORT_JSON;
        return received;
    }
    if (!received && !native_is_refused(&reply, error))
        return false;
    if (!received) {
        layout_fall_back(querier->tsdb, error->message);
        *format = EXPORT_JSON;
    } else if (reply.body.len <= NATIVE_HEADER_BYTES) {
        *format = EXPORT_NATIVE_1_82;
    } else if (!layout_known(querier->tsdb, format) &&
               !layout_detect(querier, reply.body, format, error)) {
        return false;
    }
    if (*format != EXPORT_JSON)
        return true;
    send_request(download, true);
    return receive(download, body, format, error);
}

static bool decode(struct decoder *decoder, const void *series, struct span span,
                   struct samples *samples, struct error *error)
{
    if (!decoder->of_exports)
        decoder->of_exports = export_decoder_new(decoder->arena);
    if (export_decode(decoder->of_exports, series, span, samples, error))
        return true;
    layout_forget(decoder->tsdb);
    return false;
}

static const void *copy(struct arena *arena, const void *handle, struct labels labels)
{
    struct export_series *series = arena_copy(arena, handle, 1, sizeof *series);
    series->labels = labels;
    for (struct export_piece **link = &series->pieces; *link; link = &(*link)->next) {
        *link = arena_copy(arena, *link, 1, sizeof **link);
        (*link)->bytes = str_copy(arena, (*link)->bytes);
    }
    return series;
}

bool export_wait(struct download *started, struct series_table *table, struct error *error)
{
    static const struct series_encoding encoding = {decode, copy};
    struct export_download *download = (struct export_download *)started;
    struct str body;
    enum export_format format;
    struct export_table export;
    if (!receive(download, &body, &format, error))
        return false;
    if (!export_index(download->arena, format, body, &export, error)) {
        layout_forget(download->querier->tsdb);
        return false;
    }
    struct stored_series *items = arena_alloc_raw(download->arena, export.count, sizeof *items);
    for (size_t i = 0; i < export.count; i++)
        items[i] = (struct stored_series){export.items[i].labels, &export.items[i]};
    *table = (struct series_table){&encoding, {items, export.count}, body.len};
    return true;
}
