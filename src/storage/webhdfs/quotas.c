/* A directory's quotas, in the text of storage/attributes.h. */
#include "storage/webhdfs/private.h"

#include "base/path.h"

#define NONE (-1)
#define LEAVE_ALONE G_MAXINT64 /* which is also the name quota of a cluster's root */

enum { NAMES, SPACE };
static const char *const kinds[] = {"names", "space", "DISK", "SSD", "ARCHIVE", "RAM_DISK", "PROVIDED", "NVDIMM"};

/* Before Hadoop 3.3, only the summary has them. */
static json_t *ask(DrvStorage *storage, const char *path, GError **error)
{
    g_autoptr(GError) local = NULL;
    g_autoptr(json_t) reply = drv_web_get(drv_web_client_of(storage), "GETQUOTAUSAGE", path, NULL, &local);

    if (drv_error_is(local, DRV_ERROR_UNSUPPORTED))
        reply = drv_web_get(drv_web_client_of(storage), "GETCONTENTSUMMARY", path, NULL, error);
    else if (local)
        g_propagate_error(error, g_steal_pointer(&local));
    json_t *usage = json_object_get(reply, "QuotaUsage") ?: json_object_get(reply, "ContentSummary");
    if (reply && !usage)
        drv_error_set(error, DRV_ERROR_MALFORMED, "the reply has no quotas");
    return json_incref(usage);
}

static gint64 limit_in(const json_t *usage, guint kind)
{
    const json_t *typed = json_object_get(json_object_get(usage, "typeQuota"), kinds[kind]);
    const json_t *limit =
        kind > SPACE ? json_object_get(typed, "quota") : json_object_get(usage, kind == NAMES ? "quota" : "spaceQuota");

    return json_is_integer(limit) && json_integer_value(limit) >= 0 && json_integer_value(limit) != LEAVE_ALONE
               ? json_integer_value(limit)
               : NONE;
}

/* A snapshot shows the live quotas of the directories in it, but none of its root. */
char *drv_webhdfs_get_quotas(DrvStorage *storage, const char *path, GError **error)
{
    g_autofree char *parent = drv_path_parent(path);
    g_autofree char *live = g_str_equal(drv_path_name(parent), ".snapshot") ? drv_path_parent(parent) : g_strdup(path);
    g_autoptr(json_t) usage = ask(storage, live, error);

    if (!usage)
        return NULL;
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (limit_in(usage, i) != NONE)
            g_string_append_printf(text, "%s%s=%" G_GINT64_FORMAT, text->len ? "," : "", kinds[i], limit_in(usage, i));
    }
    return g_string_free(text, FALSE);
}

static gboolean set_limit(DrvStorage *storage, const char *path, guint kind, gint64 limit, GError **error)
{
    const char *names = DRV_DIGITS('d', kind == NAMES ? limit : LEAVE_ALONE),
               *space = DRV_DIGITS('d', kind == NAMES ? LEAVE_ALONE : limit);
    const char *const *query = DRV_QUERY("namespacequota", names, "storagespacequota", space, "storagetype",
                                         kind > SPACE ? kinds[kind] : NULL);

    return drv_web_do(drv_web_client_of(storage), "PUT", kind > SPACE ? "SETQUOTABYSTORAGETYPE" : "SETQUOTA", path,
                      query, error) ||
           drv_prefix(error, "its quota: ");
}

gboolean drv_webhdfs_set_quotas(DrvStorage *storage, const char *path, const char *text, GError **error)
{
    g_autoptr(json_t) now = ask(storage, path, error);

    for (guint i = 0; now && i < G_N_ELEMENTS(kinds); i++) {
        g_autofree char *pattern = g_strconcat("(?:^|,)", kinds[i], "=(\\d+)", NULL),
                        *digits = drv_text_capture(pattern, text);
        gint64 wanted = digits ? g_ascii_strtoll(digits, NULL, 10) : NONE;
        if (wanted != limit_in(now, i) && !set_limit(storage, path, i, wanted, error))
            return FALSE;
    }
    return now != NULL;
}
