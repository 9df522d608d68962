#include "base/http.h"

#include "base/file.h"
#include "base/thread.h"
#include "base/units.h"

#include <curl/curl.h>
#include <errno.h>
#include <openssl/ssl.h>

#define MAX_BODY (16 * DRV_MIB) /* of a reply that is kept in memory */
#define MAX_HEADERS 512
#define SMALL_BUFFER (16 * DRV_KIB)

/* One connection. The multi handle lets us wait in short slices, which curl_easy_perform() does not. */
typedef struct {
    CURL *easy;
    CURLM *multi;
    char problem[CURL_ERROR_SIZE];
} Handle;

struct DrvHttp {
    gint64 connect_timeout, timeout;
    char *ca_file, *proxy, *proxy_user, *proxy_password;

    DrvMutex mutex;
    GPtrArray *idle;         /* of Handle, the warmest last */
    X509_STORE *authorities; /* loaded once: each connection would otherwise parse and hold its own megabyte */
};

typedef struct {
    const DrvHttpRequest *request;
    DrvHttpReply *reply;
    guint64 sent;
    guint64 activity; /* grows with any progress */
    GError *error;
} Exchange;

static void handle_free(gpointer data)
{
    Handle *handle = data;

    curl_easy_cleanup(handle->easy);
    curl_multi_cleanup(handle->multi);
    g_free(handle);
}

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

DrvHttp *drv_http_new(const DrvHttpSettings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    DrvHttp *self = g_new0(DrvHttp, 1);

    pthread_once(&once, start_curl);
    self->connect_timeout = settings->connect_timeout;
    self->timeout = settings->timeout;
    self->ca_file = g_strdup(settings->ca_file);
    self->proxy = g_strdup(settings->proxy);
    self->proxy_user = g_strdup(settings->proxy_user);
    self->proxy_password = g_strdup(settings->proxy_password);
    self->idle = g_ptr_array_new_with_free_func(handle_free);
    return self;
}

void drv_http_free(DrvHttp *self)
{
    g_ptr_array_unref(self->idle);
    X509_STORE_free(self->authorities);
    g_free(self->ca_file);
    g_free(self->proxy);
    g_free(self->proxy_user);
    g_free(self->proxy_password);
    g_free(self);
}

static CURLcode on_tls(G_GNUC_UNUSED CURL *easy, void *tls, void *data)
{
    DrvHttp *self = data;

    DRV_GUARD(&self->mutex);
    if (!self->authorities) {
        X509_STORE *store = X509_STORE_new();
        if (!(self->ca_file ? X509_STORE_load_file(store, self->ca_file) : X509_STORE_set_default_paths(store))) {
            X509_STORE_free(store);
            return CURLE_SSL_CACERT_BADFILE;
        }
        self->authorities = store;
    }
    SSL_CTX_set1_verify_cert_store(tls, self->authorities);
    return CURLE_OK;
}

static size_t on_header(char *line, G_GNUC_UNUSED size_t one, size_t length, void *data)
{
    Exchange *self = data;
    GPtrArray *headers = self->reply->headers;
    const char *colon = memchr(line, ':', length);
    const char *space = memchr(line, ' ', length);

    self->activity++;
    if (length > 5 && memcmp(line, "HTTP/", 5) == 0 && space) {
        g_autofree char *status = g_strndup(space, line + length - space);
        self->reply->status = g_ascii_strtoll(status, NULL, 10);
        g_ptr_array_set_size(headers, 0);
    } else if (colon) {
        g_ptr_array_add(headers, g_ascii_strdown(line, colon - line));
        g_ptr_array_add(headers, g_strstrip(g_strndup(colon + 1, line + length - colon - 1)));
    }
    return headers->len <= 2 * MAX_HEADERS ? length : 0;
}

static size_t on_body(char *bytes, G_GNUC_UNUSED size_t one, size_t length, void *data)
{
    Exchange *self = data;
    const DrvHttpRequest *request = self->request;

    self->activity++;
    if (request->receive && self->reply->status / 100 == 2)
        return request->receive(self->reply, (guint8 *)bytes, length, request->data, &self->error) ? length : 0;
    if (self->reply->body->len + length > MAX_BODY)
        return drv_fail(&self->error, DRV_ERROR_MALFORMED, "the reply is longer than %d MiB",
                        (int)(MAX_BODY / DRV_MIB));
    g_string_append_len(self->reply->body, bytes, (gssize)length);
    return length;
}

static guint64 framed_length(const DrvHttpBody *body)
{
    return strlen(body->head ?: "") + body->length + strlen(body->tail ?: "");
}

/* Gives what follows `offset` in the head, the bytes or the tail, whichever that lies in. -1 if the file fails. */
static gssize read_body(const DrvHttpBody *body, guint64 offset, char *bytes, gsize room)
{
    guint64 start = strlen(body->head ?: ""), end = start + body->length;

    if (offset < start || offset >= end) {
        const char *text = offset < start ? body->head + offset : (body->tail ?: "") + (offset - end);
        return (char *)mempcpy(bytes, text, strnlen(text, room)) - bytes;
    }
    gssize length = (gssize)MIN(room, end - offset);
    if (!body->data)
        return drv_fd_read_at(body->fd, bytes, length, offset - start) == length ? length : -1;
    memcpy(bytes, (const char *)body->data + (offset - start), length);
    return length;
}

static size_t on_upload(char *bytes, G_GNUC_UNUSED size_t one, size_t room, void *data)
{
    Exchange *self = data;
    gsize filled = 0;

    for (gssize length = 1; length > 0 && filled < room; filled += length) {
        length = read_body(&self->request->body, self->sent + filled, bytes + filled, room - filled);
        if (length < 0) {
            drv_error_set_errno(&self->error, errno, "cannot read a temporary file");
            return CURL_READFUNC_ABORT;
        }
    }
    self->activity++;
    self->sent += filled;
    return filled;
}

static size_t on_produce(char *bytes, G_GNUC_UNUSED size_t one, size_t room, void *data)
{
    Exchange *self = data;
    const DrvHttpBody *body = &self->request->body;
    gssize length = body->produce((guint8 *)bytes, room, body->producer, &self->error);

    self->activity++;
    return length < 0 ? CURL_READFUNC_ABORT : (size_t)length;
}

/* libcurl rewinds when a kept-alive connection turns out to be closed. */
static int on_seek(void *data, curl_off_t offset, G_GNUC_UNUSED int origin)
{
    Exchange *self = data;

    self->sent = offset;
    return self->request->body.produce ? CURL_SEEKFUNC_FAIL : CURL_SEEKFUNC_OK;
}

static int on_send(void *data, G_GNUC_UNUSED char *remote, G_GNUC_UNUSED char *local, G_GNUC_UNUSED int remote_port,
                   G_GNUC_UNUSED int local_port)
{
    const DrvHttpRequest *request = ((Exchange *)data)->request;

    if (request->sends)
        ++*request->sends;
    return CURL_PREREQFUNC_OK;
}

static Handle *handle_new(DrvHttp *self)
{
    Handle *handle = g_new0(Handle, 1);
    CURL *easy = handle->easy = curl_easy_init();

    handle->multi = curl_multi_init();
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, handle->problem);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_DNS_SHUFFLE_ADDRESSES, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(self->connect_timeout / DRV_MS));
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "drover/" DROVER_VERSION);
    curl_easy_setopt(easy, CURLOPT_PROXY, self->proxy);
    if (self->proxy && *self->proxy)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    if (self->proxy_user) {
        curl_easy_setopt(easy, CURLOPT_PROXYUSERNAME, self->proxy_user);
        curl_easy_setopt(easy, CURLOPT_PROXYPASSWORD, self->proxy_password);
    }
    if (curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls) == CURLE_OK) {
        curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, self);
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    } else if (self->ca_file) { /* a libcurl built on another TLS library */
        curl_easy_setopt(easy, CURLOPT_CAINFO, self->ca_file);
    }
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_send);
    return handle;
}

static Handle *take_idle(DrvHttp *self)
{
    DRV_GUARD(&self->mutex);
    return self->idle->len > 0 ? g_ptr_array_steal_index(self->idle, self->idle->len - 1) : NULL;
}

typedef struct curl_slist HeaderList;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeaderList, curl_slist_free_all)

static HeaderList *header_list(const GPtrArray *headers, GError **error)
{
    g_autoptr(HeaderList) list = curl_slist_append(curl_slist_append(NULL, "Expect:"), "Accept:");

    for (guint i = 0; headers && i < headers->len; i += 2) {
        const char *value = headers->pdata[i + 1]; /* libcurl drops an empty one, unless a semicolon asks for it */
        g_autofree char *line = g_strconcat(headers->pdata[i], *value ? ": " : ";", value, NULL);
        if (strpbrk(line, "\r\n"))
            return drv_fail_null(error, DRV_ERROR_USAGE, "the value for the header %s holds a line break",
                                 (char *)headers->pdata[i]);
        list = curl_slist_append(list, line);
    }
    return g_steal_pointer(&list);
}

static void set_request(CURL *easy, Exchange *exchange, HeaderList *headers)
{
    const DrvHttpRequest *request = exchange->request;

    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (g_str_equal(request->method, "HEAD"))
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (g_str_equal(request->method, "PUT") || g_str_equal(request->method, "POST"))
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)framed_length(&request->body));
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)CLAMP(request->expected, SMALL_BUFFER, DRV_HTTP_OVERHEAD));
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE,
                     (long)CLAMP(request->body.length, SMALL_BUFFER, DRV_HTTP_OVERHEAD));
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, request->body.produce ? on_produce : on_upload);
    if (request->body.produce) {
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)-1);
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)DRV_HTTP_OVERHEAD);
    }
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_READDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
}

static gboolean fail_with(const Handle *handle, CURLcode result, GError **error)
{
    const char *text = *handle->problem ? handle->problem : curl_easy_strerror(result);

    switch (result) {
    case CURLE_SSL_CACERT_BADFILE:
        return drv_fail(error, DRV_ERROR_FAILED, "cannot read the file of certificate authorities");
    case CURLE_PEER_FAILED_VERIFICATION:
        drv_error_set(error, DRV_ERROR_FAILED, "%s", text);
        return drv_hint(error, "if the server has a private certificate authority, name its PEM file in AWS_CA_BUNDLE");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return drv_fail(error, DRV_ERROR_MALFORMED, "the address is not that of an HTTP server (%s)", text);
    default:
        return drv_fail(error, DRV_ERROR_TRANSIENT, "%s", text);
    }
}

static gboolean drive(DrvHttp *self, Handle *handle, Exchange *exchange, GError **error)
{
    gint64 silence = 0, timeout = MIN(self->timeout, exchange->request->timeout ?: G_MAXINT64);
    int running = 1, ready = 0, queued = 0;

    for (guint64 seen = 0; curl_multi_perform(handle->multi, &running) == CURLM_OK && running;) {
        if (exchange->activity != seen)
            silence = 0;
        seen = exchange->activity;
        if (silence >= timeout)
            return drv_fail(error, DRV_ERROR_TRANSIENT, "the server has been silent for %d s",
                            (int)(silence / DRV_SECOND));
        if (!drv_proceed(error))
            return FALSE;
        gint64 before = g_get_monotonic_time();
        curl_multi_poll(handle->multi, NULL, 0, DRV_WAIT_SLICE / DRV_MS, &ready);
        gint64 waited = g_get_monotonic_time() - before;
        silence += MIN(waited, 2 * DRV_WAIT_SLICE); /* the rest was our own stall */
    }
    if (exchange->error)
        return drv_propagate(error, &exchange->error);
    const CURLMsg *outcome = curl_multi_info_read(handle->multi, &queued);
    CURLcode result = outcome ? outcome->data.result : CURLE_OUT_OF_MEMORY;
    return result == CURLE_OK || fail_with(handle, result, error);
}

DrvHttpReply *drv_http_send(DrvHttp *self, const DrvHttpRequest *request, GError **error)
{
    g_autoptr(HeaderList) headers = header_list(request->headers, error);

    if (!headers || !drv_proceed(error))
        return NULL;
    g_autoptr(DrvHttpReply) reply = DRV_NEW(DrvHttpReply, .headers = drv_pairs_new(), .body = g_string_new(NULL));
    Exchange exchange = {.request = request, .reply = reply};
    Handle *handle = take_idle(self) ?: handle_new(self);

    set_request(handle->easy, &exchange, headers);
    curl_multi_add_handle(handle->multi, handle->easy);
    gboolean ok = drive(self, handle, &exchange, error);
    curl_multi_remove_handle(handle->multi, handle->easy);
    g_clear_error(&exchange.error);
    if (!ok) {
        handle_free(handle);
        return NULL;
    }
    curl_easy_setopt(handle->easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)SMALL_BUFFER); /* frees the large one */
    DRV_GUARD(&self->mutex);
    g_ptr_array_add(self->idle, handle);
    return g_steal_pointer(&reply);
}

const char *drv_http_header(const DrvHttpReply *reply, const char *name)
{
    for (guint i = 0; i < reply->headers->len; i += 2) {
        if (g_str_equal(reply->headers->pdata[i], name))
            return reply->headers->pdata[i + 1];
    }
    return NULL;
}

gint64 drv_http_parse_date(const char *text)
{
    return text ? curl_getdate(text, NULL) : -1;
}

gint64 drv_http_date(const DrvHttpReply *reply, const char *name)
{
    return drv_http_parse_date(drv_http_header(reply, name));
}

void drv_http_reply_free(DrvHttpReply *self)
{
    g_ptr_array_unref(self->headers);
    g_string_free(self->body, TRUE);
    g_free(self);
}

GPtrArray *drv_pairs_new(void)
{
    return g_ptr_array_new_full(32, g_free);
}

void drv_pairs_add(GPtrArray *pairs, const char *name, const char *value)
{
    if (!value)
        return;
    g_ptr_array_add(pairs, g_strdup(name));
    g_ptr_array_add(pairs, g_strdup(value));
}

void drv_pairs_add_all(GPtrArray *pairs, const GPtrArray *more)
{
    for (guint i = 0; more && i < more->len; i += 2)
        drv_pairs_add(pairs, more->pdata[i], more->pdata[i + 1]);
}
