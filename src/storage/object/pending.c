/* The bucket's unfinished uploads, as far as no journal has their ids. */
#include "storage/object/upload.h"

#include "base/xml.h"
#include "storage/object/page.h"

#define START_WINDOW (60 * DRV_NS_PER_SECOND)

typedef struct {
    char *path, *token;
    gint64 started;
} Pending;

typedef struct {
    DrvS3 *s3;
    GArray *uploads; /* of Pending */
    Pending upload;
    gint64 now; /* by the store's clock; negative if it gives none */
    gboolean is_truncated;
    char *next_key, *next_id;
} Page;

static void pending_clear(gpointer data)
{
    Pending *self = data;

    g_free(self->path);
    g_free(self->token);
    *self = (Pending){0};
}

static void page_clear(Page *self)
{
    g_clear_pointer(&self->uploads, g_array_unref);
    pending_clear(&self->upload);
    g_free(self->next_key);
    g_free(self->next_id);
    *self = (Page){.s3 = self->s3};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Page, page_clear)

static void on_element(const char *parent, const char *name, const char *text, gpointer data)
{
    Page *self = data;
    Pending *upload = &self->upload;
    gboolean is_oss = self->s3->client.settings.is_oss;

    if (g_str_equal(name, "Upload")) {
        if (upload->path && upload->token && upload->started > 0)
            g_array_append_val(self->uploads, *upload);
        else
            pending_clear(upload);
        *upload = (Pending){0};
    } else if (g_str_equal(name, "IsTruncated")) {
        self->is_truncated = g_str_equal(text, "true");
    } else if (g_str_equal(name, "NextKeyMarker") && !self->next_key) {
        self->next_key = drv_s3_decode_key(text, is_oss);
    } else if (g_str_equal(name, "NextUploadIdMarker") && !self->next_id) {
        self->next_id = g_strdup(text);
    } else if (!g_str_equal(parent, "Upload")) {
        return;
    } else if (g_str_equal(name, "Key") && !upload->path) {
        g_autofree char *key = drv_s3_decode_key(text, is_oss);
        upload->path = key ? g_strconcat("/", key, NULL) : NULL;
    } else if (g_str_equal(name, "UploadId") && !upload->token) {
        upload->token = g_strdup_printf("%c%s", DRV_UPLOAD_MD5, text);
    } else if (g_str_equal(name, "Initiated")) {
        upload->started = drv_s3_parse_time(text);
    }
}

static gboolean parse_page(const DrvHttpReply *reply, gpointer data, GError **error)
{
    Page *self = data;

    page_clear(self);
    self->uploads = g_array_new(FALSE, FALSE, sizeof(Pending));
    g_array_set_clear_func(self->uploads, pending_clear);
    self->now = CLAMP(drv_http_date(reply, "date"), -1, G_MAXUINT32) * DRV_NS_PER_SECOND;
    return drv_xml_scan(reply->body->str, reply->body->len, "ListMultipartUploadsResult", on_element, self, error);
}

/* Replaces the page by the one after it. */
static gboolean next_page(Page *self, const char *prefix, GError **error)
{
    g_auto(DrvS3Call) call = drv_s3_call("GET", "");
    g_autofree char *key = g_strdup(self->next_key), *id = g_strdup(self->next_id);

    drv_pairs_add(call.query, "uploads", "");
    drv_pairs_add(call.query, "encoding-type", "url");
    drv_pairs_add(call.query, "prefix", *prefix ? prefix : NULL);
    drv_pairs_add(call.query, "key-marker", self->is_truncated ? key : NULL);
    drv_pairs_add(call.query, "upload-id-marker", self->is_truncated ? id : NULL);
    call.parse = parse_page;
    call.data = self;
    if (!drv_s3_do(&self->s3->client, &call, error))
        return FALSE;
    return !self->is_truncated || g_strcmp0(key, self->next_key) != 0 || g_strcmp0(id, self->next_id) != 0 ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the list of uploads does not advance");
}

gboolean drv_upload_abort_unnamed(DrvS3 *s3, const char *path, gint64 started, const char *spared, GError **error)
{
    g_auto(Page) page = {.s3 = s3};
    const Pending *first = NULL;

    if (!next_page(&page, drv_s3_key(path), error))
        return FALSE;
    for (guint i = 0; i < page.uploads->len; i++) {
        const Pending *each = &g_array_index(page.uploads, Pending, i);
        if (g_str_equal(each->path, path) && !(spared && g_str_equal(each->token + 1, drv_upload_id(spared))) &&
            each->started >= started && each->started < (first ? first->started : started + START_WINDOW))
            first = each;
    }
    if (!first)
        return TRUE;
    const DrvUpload upload = {s3, path, first->token};
    g_autoptr(GArray) parts = drv_upload_list_parts(&upload, error);
    return parts && (parts->len > 0 || drv_upload_abort(&upload, error));
}

static gboolean abort_if_idle(const DrvUpload *upload, gint64 since, DrvPendingCount *count, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(GArray) parts = drv_upload_list_parts(upload, &local);

    if (!parts) /* it has ended meanwhile, or MinIO has listed another bucket's */
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    for (guint i = 0; i < parts->len; i++) {
        gint64 time = g_array_index(parts, DrvUploadedPart, i).time;
        if (time <= 0 || time > since) {
            count->spared++;
            return TRUE;
        }
    }
    count->aborted++;
    return drv_upload_abort(upload, error);
}

gboolean drv_s3_abort_idle(DrvStorage *storage, const char *directory, gint64 idle, DrvPendingCount *count,
                           GError **error)
{
    g_autofree char *prefix = drv_s3_prefix(directory);
    g_auto(Page) page = {.s3 = (DrvS3 *)storage};
    const char *asked = prefix;

    if (!next_page(&page, asked, error))
        return FALSE;
    /* MinIO finds uploads by their whole key or by none. Keys that may not list the whole bucket have none left. */
    if (page.uploads->len == 0 && !page.is_truncated && !page.s3->client.settings.is_oss &&
        !next_page(&page, asked = "", NULL))
        return drv_proceed(error);
    do {
        for (guint i = 0; i < page.uploads->len; i++) {
            const Pending *each = &g_array_index(page.uploads, Pending, i);
            gint64 since = page.now - idle * 1000;
            if (!g_str_has_prefix(drv_s3_key(each->path), prefix))
                continue;
            if (each->started > since)
                count->spared++;
            else if (!abort_if_idle(&(DrvUpload){page.s3, each->path, each->token}, since, count, error))
                return FALSE;
        }
        if (!page.is_truncated)
            return TRUE;
    } while (next_page(&page, asked, error));
    return FALSE;
}
