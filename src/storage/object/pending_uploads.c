/* The bucket's unfinished uploads, as far as no journal has their ids. */
#include "storage/object/bucket.h"

#define START_WINDOW (60 * DRV_NS_PER_SECOND)

static void row_clear(gpointer row)
{
    g_free(((DrvUploadRow *)row)->id);
    g_free(((DrvUploadRow *)row)->path);
}

GArray *drv_upload_rows_new(void)
{
    GArray *rows = g_array_new(FALSE, TRUE, sizeof(DrvUploadRow));

    g_array_set_clear_func(rows, row_clear);
    return rows;
}

void drv_upload_page_clear(DrvUploadPage *self)
{
    g_clear_pointer(&self->rows, g_array_unref);
    g_clear_pointer(&self->next_key, g_free);
    g_clear_pointer(&self->next_id, g_free);
}

gboolean drv_upload_abort(const DrvUpload *self, GError **error)
{
    g_autoptr(GError) local = NULL;

    return self->bucket->provider->api->abort(self, &local) || drv_error_is(local, DRV_ERROR_NOT_FOUND) ||
           drv_propagate(error, &local);
}

static gboolean next_page(DrvBucket *bucket, const char *prefix, DrvUploadPage *page, GError **error)
{
    g_autofree char *key = g_strdup(page->next_key), *id = g_strdup(page->next_id);

    if (!bucket->provider->api->list_uploads) { /* the store has no such list, and drops old uploads by itself */
        page->rows = drv_upload_rows_new();
        return TRUE;
    }
    if (!bucket->provider->api->list_uploads(bucket, prefix, page, error))
        return FALSE;
    return !page->is_truncated || g_strcmp0(key, page->next_key) != 0 || g_strcmp0(id, page->next_id) != 0 ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the list of uploads does not advance");
}

gboolean drv_upload_may_exist(const DrvUpload *self)
{
    g_auto(DrvUploadPage) page = {0};

    if (!next_page(self->bucket, drv_object_key(self->path), &page, NULL) || page.is_truncated)
        return TRUE;
    for (guint i = 0; i < page.rows->len; i++) {
        if (g_str_equal(g_array_index(page.rows, DrvUploadRow, i).id, self->id))
            return TRUE;
    }
    return FALSE;
}

gboolean drv_upload_abort_unnamed(DrvBucket *bucket, const char *path, gint64 started, const char *spared,
                                  GError **error)
{
    g_auto(DrvUploadPage) page = {0};
    const DrvUploadRow *first = NULL;

    if (!next_page(bucket, drv_object_key(path), &page, error))
        return FALSE;
    for (guint i = 0; i < page.rows->len; i++) {
        const DrvUploadRow *each = &g_array_index(page.rows, DrvUploadRow, i);
        gboolean is_in_time = each->time >= started && each->time < (first ? first->time : started + START_WINDOW);
        if (is_in_time && g_str_equal(each->path, path) && g_strcmp0(each->id, spared) != 0)
            first = each;
    }
    if (!first)
        return TRUE;
    const DrvUpload upload = {.bucket = bucket, .path = path, .id = first->id};
    g_autoptr(GArray) parts = bucket->provider->api->list_parts(&upload, error);
    return parts && (parts->len > 0 || drv_upload_abort(&upload, error));
}

static gboolean abort_if_idle(const DrvUpload *upload, gint64 since, DrvPendingCount *count, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(GArray) parts = upload->bucket->provider->api->list_parts(upload, &local);

    if (!parts) /* it has ended meanwhile, or MinIO has listed another bucket's */
        return drv_error_is(local, DRV_ERROR_NOT_FOUND) || drv_propagate(error, &local);
    for (guint i = 0; i < parts->len; i++) {
        gint64 time = g_array_index(parts, DrvUploadRow, i).time;
        if (time <= 0 || time > since) {
            count->spared++;
            return TRUE;
        }
    }
    count->aborted++;
    return drv_upload_abort(upload, error);
}

gboolean drv_bucket_abort_idle(DrvStorage *storage, const char *directory, gint64 idle, DrvPendingCount *count,
                               GError **error)
{
    g_autofree char *prefix = drv_object_prefix(directory);
    DrvBucket *self = (DrvBucket *)storage;
    g_auto(DrvUploadPage) page = {0};
    const char *asked = prefix;

    if (!next_page(self, asked, &page, error))
        return FALSE;
    /* MinIO finds uploads by their whole key or by none. Keys that may not list the whole bucket have none left. */
    if (page.rows->len == 0 && !page.is_truncated && self->provider->may_ignore_upload_prefix &&
        !next_page(self, asked = "", &page, NULL))
        return drv_proceed(error);
    do {
        for (guint i = 0; i < page.rows->len; i++) {
            const DrvUploadRow *each = &g_array_index(page.rows, DrvUploadRow, i);
            gint64 since = CLAMP(page.time, -1, G_MAXUINT32) * DRV_NS_PER_SECOND - idle * 1000;
            if (!g_str_has_prefix(drv_object_key(each->path), prefix))
                continue;
            if (each->time > since)
                count->spared++;
            else if (!abort_if_idle(&(DrvUpload){.bucket = self, .path = each->path, .id = each->id}, since, count,
                                    error))
                return FALSE;
        }
        if (!page.is_truncated)
            return TRUE;
    } while (next_page(self, asked, &page, error));
    return FALSE;
}
