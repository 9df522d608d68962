#include "copy/attributes/attribute_diff.h"

#include "storage/metadata.h"

char *drv_xattrs_subtract(const char *these, const char *those, gboolean by_value)
{
    if (!these)
        return NULL;
    g_auto(GStrv) pairs = g_strsplit(these, "&", -1);
    g_autofree char *all = g_strconcat("&", those ?: "", "&", NULL);
    GString *rest = g_string_new(NULL);
    for (char **pair = pairs; *pair; pair++) {
        int length = (int)(by_value ? strlen(*pair) : strcspn(*pair, "="));
        g_autofree char *sought = g_strdup_printf("&%.*s%c", length, *pair, by_value ? '&' : '=');
        if (!strstr(all, sought) && !g_str_has_prefix(*pair, DRV_SOURCE_STAMP_XATTR "="))
            g_string_append(g_string_append(rest, rest->len ? "&" : ""), *pair);
    }
    return g_string_free(rest, rest->len == 0);
}

static gboolean is_other_text(const char *wanted, const char *now)
{
    return wanted && !g_str_equal(wanted, now ?: "");
}

static const char *if_extended(const char *acl)
{
    return drv_acl_is_extended(acl) ? acl : NULL;
}

static gboolean has_other_xattrs(const DrvAttributes *wanted, const DrvAttributes *now)
{
    g_autofree char *missing = drv_xattrs_subtract(wanted->xattrs, now->xattrs, TRUE);
    g_autofree char *extra = drv_xattrs_subtract(now->xattrs, wanted->xattrs, FALSE);

    return missing || extra;
}

static gboolean has_other_mtime(const DrvAttributes *wanted, const DrvAttributes *now, const DrvEntry *copy)
{
    gint64 step = copy->storage->ops->time_resolution;
    gint64 mtime = step > 1 ? MAX(wanted->mtime, 0) : wanted->mtime; /* HDFS has no times before 1970 */

    return wanted->has_mtime && mtime / MAX(step, 1) != now->mtime / MAX(step, 1);
}

static DrvKeep diff_layout(const DrvAttributes *wanted, const DrvAttributes *now, const DrvEntry *copy)
{
    const DrvChecksumOpt *sums = &wanted->summing;
    DrvKeep kinds = 0;

    if (wanted->replication && wanted->replication != now->replication && !(copy->flags & DRV_IS_STRIPED))
        kinds |= DRV_KEEP_REPLICATION;
    if (wanted->block_size && wanted->block_size != now->block_size && copy->size > 0)
        kinds |= DRV_KEEP_BLOCK_SIZE;
    if (sums->chunk && (sums->chunk != now->summing.chunk || sums->type != now->summing.type))
        kinds |= DRV_KEEP_CHECKSUM_TYPE;
    if (is_other_text(wanted->erasure_policy, now->erasure_policy))
        kinds |= DRV_KEEP_ERASURE;
    return kinds;
}

DrvKeep drv_attributes_diff(const DrvAttributes *wanted, const DrvAttributes *now, const DrvEntry *copy)
{
    DrvKeep kinds = diff_layout(wanted, now, copy);
    gboolean has_set_id = drv_storage_can(copy->storage, copy->path, DRV_CAP_LINKS); /* as a disk has */

    if (is_other_text(wanted->owner, now->owner))
        kinds |= DRV_KEEP_OWNER;
    if (is_other_text(wanted->group, now->group))
        kinds |= DRV_KEEP_GROUP;
    if (wanted->has_mode && (!now->has_mode || ((wanted->mode ^ now->mode) & (has_set_id ? 07777 : 01777))))
        kinds |= DRV_KEEP_MODE;
    if (wanted->has_mode && g_strcmp0(if_extended(wanted->acl), if_extended(now->acl)) != 0)
        kinds |= DRV_KEEP_ACL;
    if (has_other_xattrs(wanted, now))
        kinds |= DRV_KEEP_XATTRS;
    if (has_other_mtime(wanted, now, copy))
        kinds |= DRV_KEEP_TIMES;
    if (is_other_text(wanted->storage_policy, now->storage_policy))
        kinds |= DRV_KEEP_STORAGE_POLICY;
    if (is_other_text(wanted->quotas, now->quotas))
        kinds |= DRV_KEEP_QUOTAS;
    return kinds;
}

static char *text_or_none(const char *text)
{
    return g_strdup(text && *text ? text : "none");
}

/* NULL for a kind whose values are long, or may be secret. */
static char *value_of(const DrvAttributes *attributes, DrvKeep kind)
{
    switch (kind) {
    case DRV_KEEP_OWNER:
        return text_or_none(attributes->owner);
    case DRV_KEEP_GROUP:
        return text_or_none(attributes->group);
    case DRV_KEEP_MODE:
        return attributes->has_mode ? g_strdup_printf("%04o", attributes->mode) : text_or_none(NULL);
    case DRV_KEEP_REPLICATION:
        return g_strdup_printf("%u", attributes->replication);
    case DRV_KEEP_BLOCK_SIZE:
        return g_strdup_printf("%" G_GUINT64_FORMAT, attributes->block_size);
    case DRV_KEEP_ERASURE:
        return text_or_none(attributes->erasure_policy);
    case DRV_KEEP_STORAGE_POLICY:
        return text_or_none(attributes->storage_policy);
    case DRV_KEEP_QUOTAS:
        return text_or_none(attributes->quotas);
    default:
        return NULL;
    }
}

char *drv_attributes_describe_diff(const DrvAttributes *wanted, const DrvAttributes *now, DrvKeep kinds)
{
    GString *text = g_string_new(NULL);

    for (guint kind = 1; kind <= kinds; kind <<= 1) {
        if (!(kinds & kind))
            continue;
        g_autofree char *name = drv_keep_format(kind), *one = value_of(wanted, kind), *other = value_of(now, kind);
        g_string_append(g_string_append(text, text->len ? "; " : ""), name);
        if (one)
            g_string_append_printf(text, " %s in the source, %s in the destination", one, other);
    }
    return g_string_free(text, FALSE);
}
