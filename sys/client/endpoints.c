#include "sys/client/endpoints.h"

#include <ctype.h>
#include <pthread.h>

#include "base/array.h"
#include "base/guard.h"
#include "base/timestamp.h"
#include "sys/clock.h"
#include "sys/log.h"
#include "sys/read_file.h"

enum {
    RETRY_AFTER_MS = 5000,
    DEFAULT_CONNECT_TIMEOUT_MS = 3000,
    DEFAULT_STALL_TIMEOUT_MS = 300000,
    SECRET_MAX_BYTES = 16 * 1024,
    PEM_MAX_BYTES = 4 << 20,
    MAX_SPARE_HANDLES = 64,
};

struct endpoint {
    struct str url;
    const char *login;           /* `user:password` from the URL, or NULL */
    _Atomic int64_t retry_at_ms; /* 0 while it answers */
};

struct upstream {
    struct arena *arena;
    atomic_size_t references;
    struct endpoint endpoints[UPSTREAM_MAX_URLS];
    size_t count;
    const char *login, *token;
    struct curl_blob ca, cert, key;
    long connect_timeout_ms, stall_timeout_seconds, total_timeout_ms;
    struct curl_slist *headers[PAYLOAD_KINDS];
    bool is_database;
    pthread_mutex_t spares_lock;
    CURL *spares[MAX_SPARE_HANDLES];
    size_t spare_count;
};

static struct curl_slist *with_header(struct arena *arena, struct curl_slist *rest,
                                      struct str header)
{
    struct curl_slist first = {(char *)str_copy(arena, header).ptr, rest};
    return arena_copy(arena, &first, 1, sizeof first);
}

/* An empty `Expect` spares large forms a round trip. No `Accept-Encoding` is sent: compressing
 * costs the upstream more than it saves, and libcurl cannot pause what it inflates. */
static void set_headers(struct upstream *upstream, const struct upstream_config *config)
{
    struct arena *arena = upstream->arena;
    struct curl_slist *list = with_header(arena, NULL, STR("Expect:"));
    for (size_t i = 0; i < config->headers.count; i++)
        list = with_header(arena, list, config->headers.items[i]);
    if (config->tenant.len)
        list = with_header(arena, list,
                           str_format(arena, "%.*s: %.*s", STR_ARG(config->tenant_header),
                                      STR_ARG(config->tenant)));
    upstream->headers[PAYLOAD_FORM] = list;
    upstream->headers[PAYLOAD_BYTES] =
        with_header(arena, list, STR("Content-Type: application/octet-stream"));
    list = with_header(arena, list, STR("Content-Type: application/x-protobuf"));
    list = with_header(arena, list, STR("Content-Encoding: snappy"));
    upstream->headers[PAYLOAD_PROTOBUF] =
        with_header(arena, list, STR("X-Prometheus-Remote-Read-Version: 0.1.0"));
}

static bool check_tenant(const struct upstream_config *config, struct error *error)
{
    bool is_name = config->tenant_header.len || !config->tenant.len;
    for (size_t i = 0; i < config->tenant_header.len; i++)
        is_name &= isalnum((unsigned char)config->tenant_header.ptr[i]) ||
                   config->tenant_header.ptr[i] == '-' || config->tenant_header.ptr[i] == '_';
    if (!is_name)
        return error_set(error, ERROR_BAD_DATA,
                         "upstream.tenant_header must be a header's name, such as X-Scope-OrgID");
    for (size_t i = 0; i < config->tenant.len; i++)
        if (!isgraph((unsigned char)config->tenant.ptr[i]))
            return error_set(error, ERROR_BAD_DATA,
                             "upstream.tenant must be printable ASCII without spaces");
    return true;
}

static void release_url(void *url)
{
    curl_url_cleanup(url);
}

/* Empty if the URL has no such part. */
static struct str url_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags)
{
    char *text = NULL;
    if (curl_url_get(url, part, &text, flags) != CURLUE_OK)
        return (struct str){0};
    arena_on_free(arena, curl_free, text);
    return str_of(text);
}

/* Errors do not quote the URL, which may hold a password. */
static bool read_url(struct arena *arena, struct str text, struct endpoint *endpoint,
                     struct error *error)
{
    CURLU *url = curl_url();
    if (!url)
        guard_raise(ERROR_MEMORY, "the system is out of memory");
    arena_on_free(arena, release_url, url);
    text =
        str_format(arena, "%s%.*s", str_contains(text, STR("://")) ? "" : "http://", STR_ARG(text));
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text.ptr, 0);
    if (code != CURLUE_OK)
        return error_set(error, ERROR_BAD_DATA, "%s", curl_url_strerror(code));
    struct str scheme = url_part(arena, url, CURLUPART_SCHEME, 0);
    if (!str_is(scheme, "http") && !str_is(scheme, "https"))
        return error_set(error, ERROR_BAD_DATA, "it must begin with http:// or https://");
    if (strpbrk(text.ptr, "?#"))
        return error_set(error, ERROR_BAD_DATA, "it may have a path, but no ? or #");

    struct str user = url_part(arena, url, CURLUPART_USER, CURLU_URLDECODE);
    struct str password = url_part(arena, url, CURLUPART_PASSWORD, CURLU_URLDECODE);
    if (user.len)
        endpoint->login = str_format(arena, "%.*s:%.*s", STR_ARG(user), STR_ARG(password)).ptr;
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    endpoint->url = url_part(arena, url, CURLUPART_URL, 0);
    while (str_ends_with(endpoint->url, STR("/")))
        endpoint->url.len--;
    return true;
}

static bool read_urls(struct upstream *upstream, const struct upstream_config *config,
                      struct error *error)
{
    struct strs urls = config->urls;
    if (urls.count == 0 || urls.count > UPSTREAM_MAX_URLS)
        return error_set(
            error, ERROR_BAD_DATA,
            "give 1 to %d URLs of the upstream, as in --upstream http://localhost:8428",
            UPSTREAM_MAX_URLS);
    upstream->count = urls.count;
    for (size_t i = 0; i < urls.count; i++)
        if (!read_url(upstream->arena, urls.items[i], &upstream->endpoints[i], error))
            return config->name ? error_prefix(error, "the URL of %s is not valid", config->name)
                                : error_prefix(error, "upstream URL %zu is not valid", i + 1);
    return true;
}

static struct str origin(struct str path)
{
    return path.len ? path : STR("the credential");
}

static bool read_secret(struct arena *arena, struct str path, struct str text, const char **secret,
                        struct error *error)
{
    if (!path.len && !text.len)
        return true;
    if (path.len && !file_read(arena, path, SECRET_MAX_BYTES, &text, error))
        return false;
    if (str_starts_with(text, STR("\xEF\xBB\xBF")))
        text = str_slice(text, 3, text.len);
    text = str_copy(arena, str_trim(text));
    if (!text.len || strcspn(text.ptr, "\r\n") != text.len)
        return error_set(error, ERROR_BAD_DATA, "%.*s must hold one line", STR_BRIEF(origin(path)));
    *secret = text.ptr;
    return true;
}

static bool read_pem(struct arena *arena, struct str path, struct curl_blob *blob,
                     struct error *error)
{
    struct str text;
    if (!path.len)
        return true;
    if (!file_read(arena, path, PEM_MAX_BYTES, &text, error))
        return false;
    if (!str_contains(text, STR("-----BEGIN ")))
        return error_set(error, ERROR_BAD_DATA, "%.*s is not in PEM format", STR_BRIEF(path));
    *blob = (struct curl_blob){(void *)text.ptr, text.len, CURL_BLOB_NOCOPY};
    return true;
}

static bool read_credentials(struct upstream *upstream, const struct upstream_config *config,
                             struct error *error)
{
    struct arena *arena = upstream->arena;
    if (config->basic_auth_file.len && config->bearer_token_file.len)
        return error_set(error, ERROR_BAD_DATA,
                         "give the upstream a basic auth file or a bearer token file, not both");
    if (!config->cert_file.len != !config->key_file.len)
        return error_set(error, ERROR_BAD_DATA,
                         "a certificate for the upstream and its key must be given together");
    if (!read_secret(arena, config->basic_auth_file, config->basic_auth, &upstream->login, error))
        return false;
    if (upstream->login && !strchr(upstream->login, ':'))
        return error_set(error, ERROR_BAD_DATA, "%.*s must hold user:password",
                         STR_BRIEF(origin(config->basic_auth_file)));
    return read_secret(arena, config->bearer_token_file, config->bearer_token, &upstream->token,
                       error) &&
           read_pem(arena, config->ca_file, &upstream->ca, error) &&
           read_pem(arena, config->cert_file, &upstream->cert, error) &&
           read_pem(arena, config->key_file, &upstream->key, error);
}

static void unpin(void *resource)
{
    struct upstream *upstream = resource;
    if (--upstream->references)
        return;
    while (upstream->spare_count)
        curl_easy_cleanup(upstream->spares[--upstream->spare_count]);
    arena_free(upstream->arena);
}

void upstream_pin(struct arena *arena, struct upstream *upstream)
{
    upstream->references++;
    arena_on_free(arena, unpin, upstream);
}

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

struct upstream *upstream_new(struct arena *arena, const struct upstream_config *config,
                              struct error *error)
{
    static pthread_once_t curl_started = PTHREAD_ONCE_INIT;
    pthread_once(&curl_started, start_curl);

    struct arena *own = arena_new(arena);
    struct upstream *upstream = ARENA_NEW(own, struct upstream);
    upstream->arena = own;
    upstream->spares_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    arena_detach(own);
    upstream_pin(arena, upstream);

    int64_t stall_ms =
        config->stall_timeout_ms ? config->stall_timeout_ms : DEFAULT_STALL_TIMEOUT_MS;
    upstream->stall_timeout_seconds = timestamp_ceil(stall_ms, SECOND_MS) / SECOND_MS;
    upstream->connect_timeout_ms =
        config->connect_timeout_ms ? config->connect_timeout_ms : DEFAULT_CONNECT_TIMEOUT_MS;
    upstream->total_timeout_ms = config->total_timeout_ms;
    upstream->is_database = !config->name;
    set_headers(upstream, config);
    return check_tenant(config, error) && read_urls(upstream, config, error) &&
                   read_credentials(upstream, config, error)
               ? upstream
               : NULL;
}

bool upstream_is_database(const struct upstream *upstream)
{
    return upstream->is_database;
}

struct str upstream_url(const struct upstream *upstream, size_t index)
{
    return index < upstream->count ? upstream->endpoints[index].url : (struct str){0};
}

/* When a failed URL is due for a retry, one request takes that risk for all. */
static bool claim(struct endpoint *endpoint)
{
    int64_t retry_at_ms = endpoint->retry_at_ms;
    if (!retry_at_ms)
        return true;
    int64_t now_ms = clock_monotonic_ms();
    return now_ms >= retry_at_ms &&
           atomic_compare_exchange_strong(&endpoint->retry_at_ms, &retry_at_ms,
                                          now_ms + RETRY_AFTER_MS);
}

bool upstream_choose(struct upstream *upstream, unsigned tried, size_t *index)
{
    bool found = false;
    for (size_t i = 0; i < upstream->count; i++) {
        if (tried & (1U << i))
            continue;
        if (claim(&upstream->endpoints[i])) {
            *index = i;
            return true;
        }
        if (!found)
            *index = i;
        found = true;
    }
    return found;
}

size_t upstream_untried(const struct upstream *upstream, unsigned tried)
{
    return upstream->count - (size_t)__builtin_popcount(tried);
}

int64_t upstream_patience_ms(const struct upstream *upstream, size_t index, unsigned tried)
{
    for (size_t i = 0; upstream->endpoints[index].retry_at_ms && i < upstream->count; i++)
        if (!(tried & (1U << i)) && !upstream->endpoints[i].retry_at_ms)
            return upstream->connect_timeout_ms;
    return upstream->total_timeout_ms;
}

void upstream_report(struct upstream *upstream, size_t index, const char *cause)
{
    struct endpoint *endpoint = &upstream->endpoints[index];
    int64_t retry_at_ms = cause ? clock_monotonic_ms() + RETRY_AFTER_MS : 0;
    bool was_failing = atomic_exchange(&endpoint->retry_at_ms, retry_at_ms) != 0;
    if (!upstream->is_database)
        return;
    if (cause && !was_failing)
        LOG(LOG_WARN, "upstream failed", LOG_STR("url", endpoint->url), LOG_TEXT("error", cause));
    if (!cause && was_failing)
        LOG(LOG_INFO, "upstream recovered", LOG_STR("url", endpoint->url));
}

CURL *upstream_take_handle(struct upstream *upstream)
{
    pthread_mutex_lock(&upstream->spares_lock);
    CURL *easy = upstream->spare_count ? upstream->spares[--upstream->spare_count] : NULL;
    pthread_mutex_unlock(&upstream->spares_lock);
    return easy ? easy : curl_easy_init();
}

void upstream_keep_handle(struct upstream *upstream, CURL *easy)
{
    curl_easy_reset(easy); /* also its count of resends, of which the sixth would fail */
    pthread_mutex_lock(&upstream->spares_lock);
    bool has_room = upstream->spare_count < MAX_SPARE_HANDLES;
    if (has_room)
        upstream->spares[upstream->spare_count++] = easy;
    pthread_mutex_unlock(&upstream->spares_lock);
    if (!has_room)
        curl_easy_cleanup(easy);
}

void upstream_prepare(const struct upstream *upstream, size_t index, CURL *easy,
                      enum payload_kind payload)
{
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, upstream->headers[payload]);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, upstream->connect_timeout_ms);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, upstream->stall_timeout_seconds);
    curl_easy_setopt(easy, CURLOPT_USERPWD,
                     upstream->login ? upstream->login : upstream->endpoints[index].login);
    if (upstream->token) {
        curl_easy_setopt(easy, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, upstream->token);
    }
    if (upstream->ca.len) {
        curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &upstream->ca);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (upstream->cert.len) {
        curl_easy_setopt(easy, CURLOPT_SSLCERT_BLOB, &upstream->cert);
        curl_easy_setopt(easy, CURLOPT_SSLKEY_BLOB, &upstream->key);
    }
}
