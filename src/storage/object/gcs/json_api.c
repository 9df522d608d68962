/* The requests to Google's JSON API. Its numbers are strings, and a name is one step of a path. */
#include "storage/object/gcs/gcs.h"

#include "base/text.h"

#define LISTED_FIELDS "kind,nextPageToken,prefixes,items(name,size,generation,timeCreated,crc32c)"
#define JSON_TYPE "application/json; charset=UTF-8"
#define MAX_REWRITES 100000 /* each moves at least a mebibyte, and most move gibibytes */

static json_t *parse_object(const GString *body, GError **error)
{
    g_autoptr(json_t) json = json_loadb(body->str, body->len, 0, NULL);

    if (json_is_object(json))
        return g_steal_pointer(&json);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "the reply is not a whole JSON object");
}

/* Of a request to the bucket itself, 404 says that there is none. */
static void explain_missing_bucket(const DrvObjectCall *call, GError **error)
{
    if (call->status != 404)
        return;
    g_clear_error(error);
    drv_error_set(error, DRV_ERROR_UNREACHABLE, "the bucket does not exist");
    drv_error_set_hint(error, DRV_GCS_NO_BUCKET_HINT);
}

static gboolean refuse_entry(GError **error)
{
    return drv_fail(error, DRV_ERROR_MALFORMED, "the listing has an entry that is incomplete or from elsewhere");
}

/* `updated` would also change with the object's class. Under a customer's key, a listing has no CRC. */
static gboolean add_item(DrvListPage *page, const json_t *item, const DrvListQuery *query, GError **error)
{
    const char *key = drv_json_get_text(item, "name"), *generation = drv_json_get_text(item, "generation");
    gint64 mtime = drv_xml_api_parse_time(drv_json_get_text(item, "timeCreated"));
    DrvEntry entry = {.name = "", .mtime = MAX(mtime, 0), .version = generation};
    guint64 crc = 0;

    if (!key || !g_str_has_prefix(key, query->prefix))
        return refuse_entry(error);
    if (!g_ascii_string_to_unsigned(generation ?: "", 10, 1, G_MAXINT64, NULL, NULL) ||
        !g_ascii_string_to_unsigned(drv_json_get_text(item, "size") ?: "", 10, 0, G_MAXINT64 / 2, &entry.size, NULL))
        return refuse_entry(error);
    if (g_strcmp0(key, query->after) == 0) /* Google starts at that key, not after it */
        return TRUE;
    g_autofree char *path = g_strconcat("/", key, NULL);
    entry.path = path;
    entry.has_listed_crc = drv_xml_api_decode_crc(drv_json_get_text(item, "crc32c"), &crc);
    entry.listed_crc = (guint32)crc;
    g_ptr_array_add(page->entries, drv_entry_copy(&entry));
    return TRUE;
}

static gboolean add_prefix(DrvListPage *page, const char *prefix, const DrvListQuery *query, GError **error)
{
    if (!prefix || !g_str_has_prefix(prefix, query->prefix) || !g_str_has_suffix(prefix, "/"))
        return refuse_entry(error);
    g_autofree char *path = g_strconcat("/", prefix, NULL);
    g_ptr_array_add(page->entries, drv_entry_copy(&(DrvEntry){path, "", DRV_ENTRY_DIRECTORY, .version = ""}));
    return TRUE;
}

gboolean drv_gcs_read_page(const GString *body, const DrvListQuery *query, DrvListPage *page, GError **error)
{
    g_autoptr(json_t) json = parse_object(body, error);
    const json_t *items = json_object_get(json, "items"), *prefixes = json_object_get(json, "prefixes");
    const char *next = drv_json_get_text(json, "nextPageToken");

    if (!json)
        return FALSE;
    /* An empty page has nothing else by which to know it. */
    if (g_strcmp0(drv_json_get_text(json, "kind"), "storage#objects") != 0)
        return drv_fail(error, DRV_ERROR_MALFORMED, "the reply is not a listing");
    drv_list_page_clear(page);
    page->entries = g_ptr_array_new_with_free_func(g_free);
    page->next = next && *next ? g_strdup(next) : NULL;
    for (gsize i = 0; i < json_array_size(items); i++) {
        if (!add_item(page, json_array_get(items, i), query, error))
            return FALSE;
    }
    for (gsize i = 0; i < json_array_size(prefixes); i++) {
        if (!add_prefix(page, json_string_value(json_array_get(prefixes, i)), query, error))
            return FALSE;
    }
    return TRUE;
}

typedef struct {
    const DrvListQuery *query;
    DrvListPage *page;
} Listing;

static gboolean read_listing(const DrvHttpReply *reply, gpointer data, GError **error)
{
    const Listing *self = data;

    return drv_gcs_read_page(reply->body, self->query, self->page, error);
}

gboolean drv_gcs_list(DrvBucket *bucket, const DrvListQuery *query, DrvListPage *page, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", "");
    g_autofree char *resource = g_strconcat("/storage/v1/b/", bucket->name, "/o", NULL);
    g_autofree char *limit = g_strdup_printf("%u", query->limit ?: 1000);

    call.resource = resource;
    call.parse = read_listing;
    call.data = &(Listing){query, page};
    drv_pairs_add(call.query, "fields", LISTED_FIELDS);
    drv_pairs_add(call.query, "prettyPrint", "false");
    drv_pairs_add(call.query, "delimiter", query->is_flat ? NULL : "/");
    drv_pairs_add(call.query, "prefix", *query->prefix ? query->prefix : NULL);
    drv_pairs_add(call.query, "startOffset", query->after);
    drv_pairs_add(call.query, "maxResults", limit);
    drv_pairs_add(call.query, "pageToken", page->next);
    gboolean ok = drv_bucket_do(bucket, &call, error);
    page->time = call.time;
    explain_missing_bucket(&call, error);
    return ok;
}

/* The member of an object's resource that stands for a header; or NULL. */
static const char *member_for(const char *header)
{
    static const char *const members[][2] = {
        {"cache-control", "cacheControl"},
        {"content-disposition", "contentDisposition"},
        {"content-encoding", "contentEncoding"},
        {"content-language", "contentLanguage"},
        {"content-md5", "md5Hash"},
        {"content-type", "contentType"},
        {DRV_GCS_CLASS_HEADER, "storageClass"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(members); i++) {
        if (g_str_equal(header, members[i][0]))
            return members[i][1];
    }
    return NULL;
}

/* Turns the headers of a PUT into an object's resource. What has no place there goes into `call`. */
static json_t *describe(const char *key, const GPtrArray *headers, DrvObjectCall *call)
{
    json_t *metadata = json_object(),
           *resource = json_pack("{s:o, s:o}", "name", drv_json_text(key), "metadata", metadata);

    for (guint i = 0; i < headers->len; i += 2) {
        const char *name = headers->pdata[i], *value = headers->pdata[i + 1];
        if (member_for(name)) {
            json_object_set_new(resource, member_for(name), drv_json_text(value));
        } else if (g_str_has_prefix(name, DRV_GCS_METADATA_PREFIX)) {
            json_object_set_new(metadata, name + strlen(DRV_GCS_METADATA_PREFIX), drv_json_text(value));
        } else if (g_str_equal(name, DRV_GCS_HASH_HEADER)) {
            json_object_set_new(resource, "crc32c", drv_json_text(value + strlen("crc32c=")));
        } else if (g_str_equal(name, DRV_GCS_CONDITION_HEADER) || g_str_equal(name, "if-match")) {
            drv_pairs_add(call->query, "ifGenerationMatch", value);
        } else if (g_str_has_prefix(name, "x-goog-")) {
            drv_pairs_add(call->headers, name, value);
        }
    }
    return resource;
}

/* Gives the reply the headers that the PUT would have been answered with, and lets that call read it. */
static gboolean read_stored(const DrvHttpReply *reply, gpointer data, GError **error)
{
    const DrvObjectCall *put = data;
    g_autoptr(json_t) json = parse_object(reply->body, error);
    const char *crc = drv_json_get_text(json, "crc32c");
    g_autofree char *hash = crc ? g_strconcat("crc32c=", crc, NULL) : NULL;

    if (!json)
        return FALSE;
    drv_pairs_add(reply->headers, DRV_GCS_GENERATION_HEADER, drv_json_get_text(json, "generation"));
    drv_pairs_add(reply->headers, DRV_GCS_HASH_HEADER, hash);
    return !put->parse || put->parse(reply, put->data, error);
}

DrvHttpReply *drv_gcs_put(DrvBucket *bucket, DrvObjectCall *call, GError **error)
{
    g_auto(DrvObjectCall) post = drv_object_call("POST", call->key);
    g_autoptr(json_t) object = describe(call->key, call->headers, &post);
    g_autofree char *described = json_dumps(object, JSON_COMPACT), *boundary = g_uuid_string_random();
    g_autofree char *resource = g_strconcat("/upload/storage/v1/b/", bucket->name, "/o", NULL);
    g_autofree char *type = g_strconcat("multipart/related; boundary=", boundary, NULL);
    g_autofree char *own_type = g_strdup(drv_json_get_text(object, "contentType") ?: "application/octet-stream");
    g_autofree char *head =
        g_strdup_printf("--%s\r\nContent-Type: " JSON_TYPE "\r\n\r\n%s\r\n--%s\r\nContent-Type: %s\r\n\r\n", boundary,
                        described, boundary, g_strdelimit(own_type, "\r\n", ' '));
    g_autofree char *tail = g_strdup_printf("\r\n--%s--\r\n", boundary);

    post.resource = resource;
    post.body = call->body;
    post.body.head = head;
    post.body.tail = tail;
    post.is_urgent = call->is_urgent;
    post.expects_bad_digest = call->expects_bad_digest;
    post.parse = read_stored;
    post.data = call;
    drv_pairs_add(post.query, "uploadType", "multipart");
    drv_pairs_add(post.query, "fields", "generation,crc32c");
    drv_pairs_add(post.headers, "content-type", type);
    DrvHttpReply *reply = drv_bucket_send(bucket, &post, error);
    call->status = post.status;
    call->fault = post.fault;
    call->time = post.time;
    explain_missing_bucket(&post, error);
    return reply;
}

static gboolean read_rewrite(const DrvHttpReply *reply, gpointer data, GError **error)
{
    json_t **progress = data;

    json_decref(*progress);
    *progress = parse_object(reply->body, error);
    if (!*progress)
        return FALSE;
    return drv_json_get_flag(*progress, "done") || drv_json_get_text(*progress, "rewriteToken") ||
           drv_fail(error, DRV_ERROR_MALFORMED, "the copy is not done, and does not say where it goes on");
}

/* Between places or classes a copy takes several calls, and is visible after the last. Gives the last reply. */
static json_t *rewrite(DrvBucket *bucket, DrvObjectCall *call, GError **error)
{
    g_autoptr(json_t) progress = NULL;
    g_autoptr(GError) local = NULL;
    int own_query = (int)call->query->len;

    call->parse = read_rewrite;
    for (guint calls = 0; calls < MAX_REWRITES; calls++) {
        g_ptr_array_set_size(call->query, own_query);
        drv_pairs_add(call->query, "rewriteToken", drv_json_get_text(progress, "rewriteToken"));
        call->data = &progress;
        gboolean ok = drv_bucket_do(bucket, call, &local);
        call->data = NULL;
        if (!ok) {
            if (call->status == 400 || call->status == 403) /* we may still read the one and write the other */
                drv_error_recode(&local, DRV_ERROR_UNSUPPORTED);
            drv_object_call_fail_pinned(call, &local, error);
            return NULL;
        }
        if (drv_json_get_flag(progress, "done"))
            return g_steal_pointer(&progress);
    }
    return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "the store's own copy does not end");
}

/* A request that names the class replaces all the metadata, so it always has all of it. */
gboolean drv_gcs_copy(DrvBucket *bucket, const DrvBucket *from, const DrvEntry *source, const DrvWriteSpec *spec,
                      gint64 *crc, GError **error)
{
    g_auto(DrvObjectFacts) facts = {0};
    g_auto(DrvObjectCall) call = drv_object_call("POST", drv_object_key(spec->path));
    g_autoptr(GPtrArray) headers = drv_pairs_new();
    DrvWriteSpec described = *spec;
    guint64 reported = 0;

    if (!drv_bucket_get_facts((DrvBucket *)from, source, &facts, error))
        return FALSE;
    described.metadata = facts.metadata;
    drv_object_describe(bucket, headers, &described);
    g_autoptr(json_t) object = describe(call.key, headers, &call);
    g_autofree char *body = json_dumps(object, JSON_COMPACT);
    g_autofree char *origin = g_uri_escape_string(drv_object_key(source->path), NULL, FALSE);
    g_autofree char *target = g_uri_escape_string(call.key, NULL, FALSE);
    g_autofree char *resource =
        g_strdup_printf("/storage/v1/b/%s/o/%s/rewriteTo/b/%s/o/%s", from->name, origin, bucket->name, target);

    call.resource = resource;
    call.body = (DrvHttpBody){.data = body, .length = strlen(body)};
    drv_pairs_add(call.query, "ifSourceGenerationMatch", *source->version ? source->version : NULL);
    drv_pairs_add(call.headers, "content-type", JSON_TYPE);
    for (guint i = 0; i < from->key_headers->len; i += 2) {
        g_autofree char *name =
            g_strconcat("x-goog-copy-source-", (char *)from->key_headers->pdata[i] + strlen("x-goog-"), NULL);
        drv_pairs_add(call.headers, name, from->key_headers->pdata[i + 1]);
    }
    g_autoptr(json_t) result = rewrite(bucket, &call, error);
    if (!result)
        return FALSE;
    const json_t *copy = json_object_get(result, "resource");
    if (drv_xml_api_decode_crc(drv_json_get_text(copy, "crc32c"), &reported))
        *crc = (gint64)reported;
    drv_object_note_published(spec, drv_json_get_text(copy, "generation"), call.time);
    return TRUE;
}
