#include "storage/acl.h"

#include "base/error.h"

static const char *const types[] = {"user", "group", "mask", "other"};

const char *drv_rights_text(guint rights)
{
    static const char *const texts[] = {"---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"};

    return texts[rights & 7];
}

static void entry_clear(gpointer entry)
{
    g_free(((DrvAclEntry *)entry)->name);
}

GArray *drv_acl_new(void)
{
    GArray *acl = g_array_new(FALSE, FALSE, sizeof(DrvAclEntry));

    g_array_set_clear_func(acl, entry_clear);
    return acl;
}

void drv_acl_add(GArray *acl, gboolean is_default, DrvAclType type, const char *name, guint rights)
{
    DrvAclEntry entry = {is_default, type & 3, rights & 7, name && *name ? g_strdup(name) : NULL};

    g_array_append_val(acl, entry);
}

static gboolean parse_entry(GArray *acl, const char *text, gboolean has_rights)
{
    g_auto(GStrv) all = g_strsplit(text, ":", -1);
    guint count = g_strv_length(all), type = 0, rights = 0;

    while (count > 0 && !*all[count - 1])
        count--;
    gboolean is_default = count > 0 && g_str_equal(all[0], "default");
    char **fields = all + is_default;
    count -= is_default;
    if (has_rights ? count != 3 : count < 1 || count > 2)
        return FALSE;
    while (type < G_N_ELEMENTS(types) && g_ascii_strcasecmp(fields[0], types[type]) != 0)
        type++;
    while (has_rights && rights < 8 && !g_str_equal(fields[2], drv_rights_text(rights)))
        rights++;
    drv_acl_add(acl, is_default, type, count > 1 ? fields[1] : NULL, rights);
    return type < G_N_ELEMENTS(types) && rights < 8;
}

GArray *drv_acl_parse(const char *text, gboolean has_rights, GError **error)
{
    g_autoptr(GArray) acl = drv_acl_new();
    g_auto(GStrv) entries = g_strsplit(text, ",", -1);

    for (char **entry = entries; *entry; entry++) {
        if (**entry && !parse_entry(acl, *entry, has_rights))
            return drv_fail_null(error, DRV_ERROR_USAGE, "\"%s\" is not an ACL entry such as user:bob%s", *entry,
                                 has_rights ? ":r-x" : "");
    }
    return g_steal_pointer(&acl);
}

void drv_acl_append_entry(GString *text, const DrvAclEntry *entry)
{
    g_string_append_printf(text, "%s%s:%s:%s", entry->is_default ? "default:" : "", types[entry->type],
                           entry->name ?: "", drv_rights_text(entry->rights));
}

char *drv_acl_format(const GArray *acl)
{
    GString *text = g_string_new(NULL);

    for (guint i = 0; i < acl->len; i++)
        drv_acl_append_entry(g_string_append(text, i ? "," : ""), &g_array_index(acl, DrvAclEntry, i));
    return g_string_free(text, FALSE);
}

static void add_scope(GArray *acl, const GArray *from, gboolean is_default)
{
    for (guint i = 0; from && i < from->len; i++) {
        const DrvAclEntry *entry = &g_array_index(from, DrvAclEntry, i);
        if (entry->is_default == is_default)
            drv_acl_add(acl, is_default, entry->type, entry->name, entry->rights);
    }
}

/* With further access entries, the mode's group bits are the mask. */
GArray *drv_acl_complete(guint32 mode, const GArray *extended)
{
    GArray *acl = drv_acl_new();

    drv_acl_add(acl, FALSE, DRV_ACL_USER, NULL, mode >> 6);
    add_scope(acl, extended, FALSE);
    drv_acl_add(acl, FALSE, acl->len > 1 ? DRV_ACL_MASK : DRV_ACL_GROUP, NULL, mode >> 3);
    drv_acl_add(acl, FALSE, DRV_ACL_OTHER, NULL, mode);
    add_scope(acl, extended, TRUE);
    return acl;
}

/* Without the list, a named user counts as one of the group or of the others, and so may a named group's members. */
guint32 drv_acl_plain_mode(const GArray *acl, guint32 mode)
{
    guint mask = mode >> 3 & 7, group = mask, others = mode & 7;

    for (guint i = 0; i < acl->len; i++) {
        const DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        if (entry->is_default)
            continue;
        if (entry->name)
            others &= entry->rights & mask;
        if (entry->name ? entry->type == DRV_ACL_USER : entry->type == DRV_ACL_GROUP)
            group &= entry->rights;
    }
    return (mode & ~077U) | group << 3 | others;
}

gboolean drv_acl_is_extended(const char *text)
{
    return text && strlen(text) > strlen("user::rwx,group::rwx,other::rwx");
}
