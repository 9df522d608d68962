/* What ADLS Gen2 has beyond blobs: the account's kind, and renames. */
#include "storage/object/azure/azure.h"

#include "base/context.h"

static DrvNamespace ask_blob_api(DrvBucket *bucket, GError **error)
{
    g_auto(DrvObjectCall) call = drv_object_call("GET", "");

    drv_pairs_add(call.query, "restype", "account");
    drv_pairs_add(call.query, "comp", "properties");
    g_autoptr(DrvHttpReply) reply = drv_bucket_send(bucket, &call, error);
    if (!reply)
        return call.status == 403 && call.fault.kind == DRV_FAULT_FINAL ? DRV_NAMESPACE_UNKNOWN : DRV_NAMESPACE_FLAT;
    gboolean is_enabled = g_ascii_strcasecmp(drv_http_header(reply, "x-ms-is-hns-enabled") ?: "", "true") == 0;
    return is_enabled ? DRV_NAMESPACE_HIERARCHICAL : DRV_NAMESPACE_FLAT;
}

/* As Hadoop asks, and as an identity may that has ACLs and no role. A flat account has no access control. */
static DrvNamespace ask_dfs_api(DrvBucket *bucket)
{
    g_autoptr(DrvAttributes) root = drv_azure_get_access(bucket, "/", NULL);

    return root ? DRV_NAMESPACE_HIERARCHICAL : DRV_NAMESPACE_FLAT;
}

/* An account that will not tell is taken for flat, whose requests work on either kind. The answer stays, since a job
 * places its state by it. */
gboolean drv_azure_has_namespace(DrvBucket *bucket)
{
    if (bucket->namespace_kind == DRV_NAMESPACE_UNKNOWN) {
        DRV_GUARD(&bucket->namespace_mutex);
        g_autoptr(GError) error = NULL;
        if (bucket->namespace_kind == DRV_NAMESPACE_UNKNOWN)
            bucket->namespace_kind = ask_blob_api(bucket, &error) ?: ask_dfs_api(bucket);
        if (error)
            drv_debug("%s does not tell the account's kind: %s", bucket->base.url, error->message);
    }
    return bucket->namespace_kind == DRV_NAMESPACE_HIERARCHICAL;
}

static gboolean has_version(DrvBucket *bucket, const char *path, const char *version)
{
    g_autoptr(DrvEntry) entry = drv_bucket_stat(&bucket->base, path, NULL);

    return entry && g_str_equal(entry->version, version);
}

/* After a lost reply the source is gone, and only its ETag, which a rename keeps, shows that it went there. */
gboolean drv_azure_rename(DrvBucket *bucket, const char *from, const char *to, gboolean replaces, GError **error)
{
    g_autoptr(DrvEntry) source = drv_bucket_stat(&bucket->base, from, error);
    g_auto(DrvObjectCall) call = drv_object_call("PUT", drv_object_key(to));
    g_autofree char *resource = drv_azure_path(bucket, call.key), *encoded = g_uri_escape_string(from, "/", FALSE);
    g_autofree char *origin = g_strconcat("/", bucket->name, encoded, NULL);
    g_autoptr(GError) local = NULL;

    if (!source)
        return FALSE;
    call.resource = resource;
    drv_pairs_add(call.headers, "x-ms-rename-source", origin);
    drv_pairs_add(call.headers, "if-none-match", replaces && source->type == DRV_ENTRY_FILE ? NULL : "*");
    g_autoptr(DrvHttpReply) reply = drv_bucket_send(bucket, &call, &local);
    if (reply)
        return !*(drv_http_header(reply, "x-ms-continuation") ?: "") ||
               drv_fail(error, DRV_ERROR_FAILED,
                        "only a part was renamed, as in an account without a hierarchical namespace");
    if (call.unanswered > 0 && has_version(bucket, to, source->version))
        return TRUE;
    if (drv_error_is(local, DRV_ERROR_CHANGED))
        drv_error_recode(&local, DRV_ERROR_EXISTS);
    return drv_propagate(error, &local);
}
