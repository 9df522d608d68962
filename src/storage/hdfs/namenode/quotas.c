/* A directory's quotas: of names, of space, and of space on each type of storage. */
#include "storage/hdfs/private.h"

#include "base/path.h"

#define LEAVE_ALONE G_MAXINT64 /* which is also the name quota of a cluster's root */

typedef struct {
    gint64 limits[DRV_QUOTA_KINDS];
} Quotas;

static Quotas no_quotas(void)
{
    Quotas self;

    for (int i = 0; i < DRV_QUOTA_KINDS; i++)
        self.limits[i] = DRV_NO_QUOTA;
    return self;
}

static gint64 limit_of(gint64 number)
{
    return number < 0 || number == LEAVE_ALONE ? DRV_NO_QUOTA : number;
}

static gboolean ask(DrvStorage *storage, const char *path, Quotas *self, GError **error)
{
    DRV_AUTO_MESSAGE Hdfs__GetQuotaUsageResponse *reply =
        drv_hdfs_call_on(storage, path, "getQuotaUsage", &hdfs__get_quota_usage_response__descriptor, error);

    *self = no_quotas();
    if (!reply)
        return FALSE;
    self->limits[DRV_QUOTA_NAMES] = limit_of(reply->usage->quota);
    self->limits[DRV_QUOTA_SPACE] = limit_of(reply->usage->space_quota);
    for (gsize i = 0; reply->usage->type_quota_infos && i < reply->usage->type_quota_infos->n_type_quota_info; i++) {
        const Hdfs__StorageTypeQuotaInfo *found = reply->usage->type_quota_infos->type_quota_info[i];
        if (found->type >= 1 && found->type < DRV_QUOTA_KINDS - DRV_QUOTA_SPACE)
            self->limits[DRV_QUOTA_SPACE + found->type] = limit_of(found->quota);
    }
    return TRUE;
}

/* A snapshot shows the live quotas of the directories in it, but none of its root. */
char *drv_hdfs_get_quotas(DrvStorage *storage, const char *path, GError **error)
{
    g_autofree char *parent = drv_path_parent(path);
    g_autofree char *live = g_str_equal(drv_path_name(parent), ".snapshot") ? drv_path_parent(parent) : g_strdup(path);
    Quotas quotas;

    if (!ask(storage, live, &quotas, error))
        return NULL;
    GString *text = g_string_new(NULL);
    for (int i = 0; i < DRV_QUOTA_KINDS; i++) {
        if (quotas.limits[i] != DRV_NO_QUOTA)
            g_string_append_printf(text, "%s%s=%" G_GINT64_FORMAT, text->len ? "," : "", drv_quota_name(i),
                                   quotas.limits[i]);
    }
    return g_string_free(text, FALSE);
}

static gboolean parse(const char *text, Quotas *self, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(text, ",", -1);

    *self = no_quotas();
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) words = g_strsplit(*pair, "=", 2);
        int kind = 0;
        while (kind < DRV_QUOTA_KINDS && g_strcmp0(words[0], drv_quota_name(kind)) != 0)
            kind++;
        if (kind == DRV_QUOTA_KINDS || !words[1] ||
            !g_ascii_string_to_signed(words[1], 10, 0, G_MAXINT64, &self->limits[kind], NULL))
            return drv_fail(error, DRV_ERROR_MALFORMED, "the record of its quotas is damaged");
    }
    return TRUE;
}

gboolean drv_hdfs_set_quota(DrvStorage *storage, const char *path, DrvQuotaKind kind, gint64 limit, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, path, &inner, error);
    Hdfs__SetQuotaRequest call = {DRV_MESSAGE(hdfs__set_quota_request),
                                  .path = inner,
                                  .namespace_quota = kind == DRV_QUOTA_NAMES ? limit : LEAVE_ALONE,
                                  .storagespace_quota = kind == DRV_QUOTA_NAMES ? LEAVE_ALONE : limit,
                                  .has_storage_type = kind > DRV_QUOTA_SPACE,
                                  .storage_type = kind - DRV_QUOTA_SPACE};

    return self && drv_namenode_do(self->namenode, "setQuota", &call, error);
}

gboolean drv_hdfs_set_quotas(DrvHdfs *self, const char *path, const char *text, GError **error)
{
    Quotas wanted, now;

    if (!parse(text, &wanted, error) || !ask(&self->base, path, &now, error))
        return FALSE;
    for (int i = 0; i < DRV_QUOTA_KINDS; i++) {
        if (wanted.limits[i] != now.limits[i] && !drv_hdfs_set_quota(&self->base, path, i, wanted.limits[i], error))
            return drv_prefix(error, "its quota: ");
    }
    return TRUE;
}
