/* Owners, modes and ACLs in a hierarchical namespace. Azure sets only a whole ACL, so an edit is made here. */
#include "storage/object/azure/azure.h"

/* The caller's `resource` holds the call's path. */
static DrvObjectCall access_call(const DrvBucket *bucket, const char *method, const char *path, char **resource)
{
    DrvObjectCall call = drv_object_call(method, drv_object_key(path));
    g_autofree char *encoded = drv_azure_path(bucket, call.key);

    call.resource = *resource = g_strconcat(encoded, *call.key ? "" : "/", NULL);
    drv_pairs_add(call.query, "action", g_str_equal(method, "HEAD") ? "getAccessControl" : "setAccessControl");
    return call;
}

static DrvHttpReply *get(DrvBucket *bucket, const char *path, GError **error)
{
    g_autofree char *resource = NULL;
    g_auto(DrvObjectCall) call = access_call(bucket, "HEAD", path, &resource);

    return drv_bucket_send(bucket, &call, error);
}

/* As in "rwxr-x--T+". */
static gboolean parse_mode(const char *text, guint32 *mode)
{
    if (!text || !g_regex_match_simple("^([r-][w-][x-]){2}[r-][w-][xtT-]\\+?$", text, G_REGEX_RAW, 0))
        return FALSE;
    *mode = g_ascii_tolower(text[8]) == 't' ? 01000 : 0;
    for (int i = 0; i < 9; i++)
        *mode |= g_ascii_islower(text[i]) ? 0400U >> i : 0;
    return TRUE;
}

DrvAttributes *drv_azure_read_access(const DrvHttpReply *reply, GError **error)
{
    DrvAttributes found = {.owner = drv_http_header(reply, "x-ms-owner"),
                           .group = drv_http_header(reply, "x-ms-group"),
                           .acl = drv_http_header(reply, "x-ms-acl")};

    found.has_mode = parse_mode(drv_http_header(reply, "x-ms-permissions"), &found.mode);
    if (found.has_mode && found.owner && found.group && found.acl)
        return drv_attributes_copy(&found);
    return drv_fail_null(error, DRV_ERROR_MALFORMED, "the store gave no owner, mode or ACL");
}

DrvAttributes *drv_azure_get_access(DrvBucket *bucket, const char *path, GError **error)
{
    g_autoptr(DrvHttpReply) reply = get(bucket, path, error);

    return reply ? drv_azure_read_access(reply, error) : NULL;
}

/* `etag` may be NULL. */
static gboolean set(DrvBucket *bucket, const char *path, const DrvAttributes *wanted, const char *etag, GError **error)
{
    g_autofree char *resource = NULL, *mode = wanted->has_mode ? g_strdup_printf("%04o", wanted->mode & 01777) : NULL;
    g_auto(DrvObjectCall) call = access_call(bucket, "PATCH", path, &resource);

    drv_pairs_add(call.headers, "content-length", "0");
    drv_pairs_add(call.headers, "if-match", etag);
    drv_pairs_add(call.headers, "x-ms-owner", wanted->owner);
    drv_pairs_add(call.headers, "x-ms-group", wanted->group);
    drv_pairs_add(call.headers, "x-ms-permissions", mode);
    drv_pairs_add(call.headers, "x-ms-acl", wanted->acl);
    return drv_bucket_do(bucket, &call, error);
}

gboolean drv_azure_set_access(DrvBucket *bucket, const char *path, const DrvAttributes *wanted, GError **error)
{
    return set(bucket, path, wanted, NULL, error);
}

#define AT(acl, index) (&g_array_index(acl, DrvAclEntry, index))

static const DrvAclEntry *find(const GArray *acl, gboolean is_default, DrvAclType type, const char *name)
{
    for (guint i = 0; acl && i < acl->len; i++) {
        const DrvAclEntry *each = AT(acl, i);
        if (!each->is_default == !is_default && each->type == type && g_strcmp0(each->name, name) == 0)
            return each;
    }
    return NULL;
}

static gboolean has_scope(const GArray *acl, gboolean is_default)
{
    for (guint i = 0; acl && i < acl->len; i++) {
        if (!AT(acl, i)->is_default == !is_default)
            return TRUE;
    }
    return FALSE;
}

static gboolean survives(const DrvAclEntry *old, DrvAclEdit edit, const GArray *entries)
{
    if (edit == DRV_ACL_REMOVE_ALL)
        return !old->is_default && !old->name && old->type != DRV_ACL_MASK;
    if (edit == DRV_ACL_REMOVE_DEFAULT)
        return !old->is_default;
    if (!has_scope(entries, old->is_default))
        return TRUE;
    return edit != DRV_ACL_SET && old->type != DRV_ACL_MASK && !find(entries, old->is_default, old->type, old->name);
}

/* As on HDFS: default entries that are missing come from the access ones, and a mask lets all named ones through. */
static void complete_scope(GArray *acl, gboolean is_default)
{
    static const DrvAclType needed[] = {DRV_ACL_USER, DRV_ACL_GROUP, DRV_ACL_OTHER};
    gboolean has_names = FALSE;
    guint mask = 0;

    for (gsize i = 0; has_scope(acl, is_default) && i < G_N_ELEMENTS(needed); i++) {
        const DrvAclEntry *access = find(acl, FALSE, needed[i], NULL);
        if (access && !find(acl, is_default, needed[i], NULL))
            drv_acl_add(acl, is_default, needed[i], NULL, access->rights);
    }
    for (guint i = 0; i < acl->len; i++) {
        const DrvAclEntry *each = AT(acl, i);
        if (!each->is_default == !is_default && (each->name || each->type == DRV_ACL_GROUP)) {
            has_names |= each->name != NULL;
            mask |= each->rights;
        }
    }
    if (has_names && !find(acl, is_default, DRV_ACL_MASK, NULL))
        drv_acl_add(acl, is_default, DRV_ACL_MASK, NULL, mask);
}

static int compare_entries(gconstpointer left, gconstpointer right)
{
    const DrvAclEntry *a = left, *b = right;

    return (!b->is_default - !a->is_default) ?: ((int)a->type - (int)b->type) ?: g_strcmp0(a->name, b->name);
}

static char *edited(const GArray *old, DrvAclEdit edit, const GArray *entries)
{
    g_autoptr(GArray) acl = drv_acl_new();
    const DrvAclEntry *mask = find(old, FALSE, DRV_ACL_MASK, NULL);

    for (guint i = 0; i < old->len; i++) {
        const DrvAclEntry *each = AT(old, i);
        gboolean is_masked =
            edit == DRV_ACL_REMOVE_ALL && mask && each->type == DRV_ACL_GROUP; /* it may gain nothing */
        if (survives(each, edit, entries))
            drv_acl_add(acl, each->is_default, each->type, each->name, each->rights & (is_masked ? mask->rights : 7));
    }
    for (guint i = 0; (edit == DRV_ACL_SET || edit == DRV_ACL_MODIFY) && i < entries->len; i++) {
        const DrvAclEntry *each = AT(entries, i);
        drv_acl_add(acl, each->is_default, each->type, each->name, each->rights);
    }
    complete_scope(acl, FALSE);
    complete_scope(acl, TRUE);
    g_array_sort(acl, compare_entries);
    return drv_acl_format(acl);
}

gboolean drv_azure_edit_acl(DrvBucket *bucket, const char *path, DrvAclEdit edit, const GArray *entries, GError **error)
{
    g_autoptr(DrvHttpReply) reply = get(bucket, path, error);
    g_autoptr(DrvAttributes) now = reply ? drv_azure_read_access(reply, error) : NULL;
    g_autoptr(GArray) old = now ? drv_acl_parse(now->acl, TRUE, error) : NULL;

    if (!old)
        return FALSE;
    g_autofree char *acl = edited(old, edit, entries);
    return set(bucket, path, &(DrvAttributes){.acl = acl}, drv_http_header(reply, "etag"), error);
}
