#include "collector/store/artefacts/s3.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <string.h>

#include "collector/store/artefacts.h"
#include "collector/store/artefacts/s3_settings.h"
#include "collector/store/artefacts/s3_xml.h"
#include "lib/base/loop.h"
#include "lib/wire/header_list.h"

/* All attempts together stay within a client's patience of 30 s, unless they make progress. */
enum { ATTEMPTS = 4, LONGEST_BACKOFF_MS = 1000, RETRY_WITHIN_MS = 12000 };
enum { CONNECT_TIMEOUT_S = 5, STALL_TIMEOUT_S = 15, COMPLETION_TIMEOUT_S = 300, MAX_IDLE = 32 };
#define MAX_ANSWER_BYTES UPLOAD_PART_BYTES

struct S3 {
    S3Settings settings;
    GAsyncQueue *idle; /* libcurl handles, each with its connection */
};

Error *s3_open(const char *location, const Options *options, S3 **ret)
{
    S3 *s3 = g_new0(S3, 1);
    s3->idle = g_async_queue_new_full((GDestroyNotify)curl_easy_cleanup);
    Error *error = s3_settings_read(location, options, &s3->settings);
    if (error)
        s3_free(s3);
    else
        *ret = s3;
    return error;
}

void s3_free(S3 *s3)
{
    g_async_queue_unref(s3->idle);
    s3_settings_clear(&s3->settings);
    g_free(s3);
}

void s3_answer_clear(S3Answer *answer)
{
    if (answer->body)
        g_string_free(answer->body, true);
    json_decref(answer->xml);
    g_free(answer->etag);
    *answer = (S3Answer){0};
}

/* libcurl 7.88 signs the query as it stands, so it must be canonical: "name=", escapes in capitals.
 */
static char *url_of(const S3Settings *settings, const S3Request *request)
{
    GString *url = g_string_new(NULL);
    g_string_printf(url, "%s/%s%s", settings->bucket_url, request->key ? settings->prefix : "",
                    request->key ?: "");
    char separator = '?';
    for (size_t i = 0; i < G_N_ELEMENTS(request->query) && request->query[i]; i += 2) {
        if (!request->query[i + 1])
            continue;
        g_string_append_printf(url, "%c%s=", separator, request->query[i]);
        g_string_append_uri_escaped(url, request->query[i + 1], NULL, false);
        separator = '&';
    }
    return g_string_free(url, false);
}

static HeaderList *add_header(HeaderList *headers, const char *name, const char *value)
{
    g_autofree char *line = value ? g_strconcat(name, ": ", value, NULL) : NULL;
    return line ? curl_slist_append(headers, line) : headers;
}

static bool has_body(const S3Request *request)
{
    return strcmp(request->method, "PUT") == 0 || strcmp(request->method, "POST") == 0;
}

static HeaderList *headers_of(const S3Settings *settings, const S3Request *request)
{
    g_autofree char *sha256 =
        g_compute_checksum_for_data(G_CHECKSUM_SHA256, request->body, request->size);
    g_autofree char *range = g_strdup_printf("bytes=%" PRIu64 "-%" PRIu64, request->range_start,
                                             request->range_start + request->range_size - 1);
    const char *type = request->answers_xml ? "application/xml" : "application/octet-stream";
    HeaderList *headers = add_header(NULL, "x-amz-content-sha256", sha256);
    headers = add_header(headers, "x-amz-security-token", settings->session_token);
    headers = add_header(headers, "Content-Type", has_body(request) ? type : NULL);
    return add_header(headers, "Range", request->range_size ? range : NULL);
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    GString *body = context;
    if (body->len + size > MAX_ANSWER_BYTES)
        return 0;
    g_string_append_len(body, data, (gssize)size);
    return size;
}

static void configure(CURL *curl, const S3Settings *settings, const S3Request *request)
{
    g_autofree char *url = url_of(settings, request);
    g_autofree char *scope = g_strdup_printf("aws:amz:%s:s3", settings->region);
    bool may_take_long = strcmp(request->method, "POST") == 0 && request->size > 0;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)(strcmp(request->method, "HEAD") == 0));
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, scope);
    curl_easy_setopt(curl, CURLOPT_USERNAME, settings->key_id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, settings->secret);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "fleetprof/" FLEETPROF_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(may_take_long ? COMPLETION_TIMEOUT_S : STALL_TIMEOUT_S));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    if (has_body(request)) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body ?: "");
    }
    if (settings->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->ca_file);
    if (settings->on_loopback)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
}

static const char *header_of(CURL *curl, const char *name)
{
    struct curl_header *header = NULL;
    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) ? NULL : header->value;
}

static bool is_one_of(const char *code, const char *const *codes)
{
    return code && g_strv_contains(codes, code);
}
#define CODES(...) ((const char *const[]){__VA_ARGS__, NULL})

static Error *refusal(const S3Settings *settings, const S3Request *request, long status,
                      const json_t *xml, bool *ret_may_pass)
{
    const char *code = json_get_text(xml, "Code");
    Error *error = error_new(ERROR_UNAVAILABLE, "%s answered %s with HTTP %ld: %.100s, %.300s",
                             settings->name, request->method, status, code ?: "no code",
                             json_get_text_or(xml, "Message", "no message"));
    bool is_head = strcmp(request->method, "HEAD") == 0; /* whose answer cannot say more */
    if (is_one_of(code, CODES("NoSuchKey", "NoSuchUpload")) || (status == 404 && is_head))
        error->code = ERROR_NOT_FOUND;
    if (is_one_of(code, CODES("InvalidPart", "EntityTooSmall")))
        error->code = ERROR_BAD_DATA;
    *ret_may_pass = status >= 500 || status == 429 ||
                    is_one_of(code, CODES("RequestTimeout", "InternalError", "SlowDown"));
    if (is_one_of(code, CODES("NoSuchBucket")))
        return error_hint(error, "create the bucket, or correct --artefacts");
    if (status == 403 || status == 301 || is_one_of(code, CODES("AuthorizationHeaderMalformed")))
        return error_hint(error, "check the credentials and their rights, --s3-region, and this "
                                 "host's clock");
    return error;
}

static Error *judge(CURL *curl, const S3Settings *settings, const S3Request *request,
                    S3Answer *answer, bool *ret_may_pass)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (request->answers_xml || status / 100 != 2)
        answer->xml = s3_xml_parse(answer->body->str, answer->body->len);
    /* Completing an upload can fail after its 200 has been sent. */
    if (status / 100 != 2 || g_strcmp0(json_get_text(answer->xml, ""), "Error") == 0 ||
        (request->answers_xml && !answer->xml))
        return refusal(settings, request, status, answer->xml, ret_may_pass);
    if (request->range_start > 0 && status != 206)
        return error_new(ERROR_UNAVAILABLE, "%s does not serve ranges", settings->name);

    const char *total = strchr(header_of(curl, "Content-Range") ?: "", '/');
    const char *length = total ? total + 1 : header_of(curl, "Content-Length");
    answer->size = length ? g_ascii_strtoull(length, NULL, 10) : answer->body->len;
    answer->etag = g_strdup(header_of(curl, "ETag") ?: "");
    return NULL;
}

static Error *attempt(S3 *s3, const S3Request *request, HeaderList *headers, S3Answer *answer,
                      bool *ret_may_pass)
{
    CURL *curl = g_async_queue_try_pop(s3->idle) ?: curl_easy_init();
    if (!curl)
        return error_new(ERROR_UNAVAILABLE, "libcurl cannot start");
    char detail[CURL_ERROR_SIZE] = "";
    answer->body = g_string_new(NULL);
    configure(curl, &s3->settings, request);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer->body);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode code = curl_easy_perform(curl);
    *ret_may_pass = code != CURLE_OK;
    Error *error = code == CURLE_OK
                       ? judge(curl, &s3->settings, request, answer, ret_may_pass)
                       : error_new(ERROR_UNAVAILABLE, "cannot reach %s: %s", s3->settings.name,
                                   *detail ? detail : curl_easy_strerror(code));
    curl_easy_reset(curl);
    if (g_async_queue_length(s3->idle) < MAX_IDLE)
        g_async_queue_push(s3->idle, curl);
    else
        curl_easy_cleanup(curl);
    return error;
}

Error *s3_send(S3 *s3, const S3Request *request, S3Answer *ret)
{
    g_autoptr(HeaderList) headers = headers_of(&s3->settings, request);
    int64_t until_ms = monotonic_ms() + RETRY_WITHIN_MS;
    for (unsigned attempts = 1;; attempts++) {
        g_auto(S3Answer) answer = {0};
        bool may_pass = false;
        g_autoptr(Error) error = attempt(s3, request, headers, &answer, &may_pass);
        if (!error && ret) {
            *ret = answer;
            answer = (S3Answer){0};
        }
        if (!error || !may_pass || attempts == ATTEMPTS || monotonic_ms() > until_ms)
            return g_steal_pointer(&error);
        g_usleep(backoff_ms(attempts, LONGEST_BACKOFF_MS) * 1000);
    }
}

Error *s3_list(S3 *s3, const char *folder, S3Visit visit, void *context)
{
    g_autofree char *prefix = g_strconcat(s3->settings.prefix, folder, "/", NULL);
    g_autofree char *next = NULL;
    do {
        g_auto(S3Answer) answer = {0};
        S3Request request = {
            "GET", .query = {"continuation-token", next, "list-type", "2", "prefix", prefix},
            .answers_xml = true};
        TRY(s3_send(s3, &request, &answer));
        size_t index;
        json_t *object;
        json_array_foreach (json_object_get(answer.xml, "Contents"), index, object) {
            const char *key = json_get_text_or(object, "Key", "");
            int64_t written_us = time_from_rfc3339(json_get_text_or(object, "LastModified", ""));
            if (g_str_has_prefix(key, prefix))
                visit(context, key + strlen(prefix),
                      g_ascii_strtoull(json_get_text_or(object, "Size", ""), NULL, 10),
                      written_us > 0 ? written_us : g_get_real_time());
        }
        const char *token = json_get_text_or(answer.xml, "NextContinuationToken", "");
        bool goes_on = *token && g_strcmp0(token, next) != 0;
        g_free(next);
        next = goes_on ? g_strdup(token) : NULL;
    } while (next);
    return NULL;
}
