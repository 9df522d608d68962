/* -getfacl, -setfacl, -getfattr and -setfattr. */
#include "shell/path_data.h"
#include "storage/cluster.h"

static guint mask_of(const GArray *acl, gboolean is_default)
{
    for (guint i = 0; i < acl->len; i++) {
        const DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        if (entry->type == DRV_ACL_MASK && !entry->is_default == !is_default)
            return entry->rights;
    }
    return 7;
}

static gboolean print_acl(const DrvShell *shell, const DrvPathData *listed, G_GNUC_UNUSED gpointer data, GError **error)
{
    g_autoptr(DrvAttributes) found = NULL;
    DrvPathData item;

    if (!drv_path_data_read_access(listed, &item, &found, error))
        return FALSE;
    guint32 mode = item.entry.mode;
    drv_shell_print(shell, "# file: %s\n# owner: %s\n# group: %s\n", item.shown, item.entry.owner, item.entry.group);
    if (mode & 01000)
        drv_shell_print(shell, "# flags: --%c\n", mode & 1 ? 't' : 'T');
    found = found ?: drv_storage_get_attributes(&item.entry, DRV_KEEP_ACL | DRV_KEEP_MODE, error);
    g_autoptr(GArray) acl = !found       ? NULL
                            : found->acl ? drv_acl_parse(found->acl, TRUE, error)
                                         : drv_acl_complete(mode, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; acl && i < acl->len; i++) {
        const DrvAclEntry *entry = &g_array_index(acl, DrvAclEntry, i);
        guint effective =
            entry->rights & (entry->name || entry->type == DRV_ACL_GROUP ? mask_of(acl, entry->is_default) : 7);
        drv_acl_append_entry(text, entry);
        if (effective != entry->rights)
            g_string_append_printf(text, "\t#effective:%s", drv_rights_text(effective));
        g_string_append_c(text, '\n');
    }
    if (acl)
        drv_shell_print(shell, "%s\n", text->str);
    return acl != NULL;
}

static gboolean run_getfacl(DrvShell *shell, GError **error)
{
    return drv_visit_operands(&(DrvVisitor){shell, print_acl, .recurses = drv_shell_has(shell, "R")}, error);
}

typedef struct {
    DrvAclEdit edit;
    const GArray *entries, *for_files;
} AclChange;

static gboolean change_acl(G_GNUC_UNUSED const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    const AclChange *self = data;
    const GArray *entries = drv_path_data_is_directory(item) ? self->entries : self->for_files;

    return (entries && entries->len == 0) ||
           drv_cluster_edit_acl(item->entry.storage, item->entry.path, self->edit, entries, error);
}

static gboolean run_setfacl(DrvShell *shell, GError **error)
{
    static const char *const options[] = {[DRV_ACL_SET] = "-set",
                                          [DRV_ACL_MODIFY] = "m",
                                          [DRV_ACL_REMOVE] = "x",
                                          [DRV_ACL_REMOVE_DEFAULT] = "k",
                                          [DRV_ACL_REMOVE_ALL] = "b"};
    gboolean recurses = drv_shell_has(shell, "R");
    AclChange self = {0};

    guint edits = g_hash_table_size(shell->options) - recurses, count = g_strv_length(shell->operands);
    if (edits != 1)
        return drv_fail(error, DRV_ERROR_USAGE,
                        edits ? "Specified flags contains both remove and modify flags"
                              : "Expected one of -b, -k, -m, -x or --set options");
    while (!drv_shell_has(shell, options[self.edit]))
        self.edit++;
    gboolean has_entries = self.edit < DRV_ACL_REMOVE_DEFAULT;
    if (count > 1U + has_entries)
        return drv_fail(error, DRV_ERROR_USAGE, "Too many arguments");
    if (has_entries && count < 2)
        return drv_fail(error, DRV_ERROR_USAGE,
                        count ? "Missing either <acl_spec> or <path>" : "Missing arguments: <acl_spec> <path>");
    if (count == 0)
        return drv_fail(error, DRV_ERROR_USAGE, "<path> is missing");
    g_autoptr(GArray) entries =
        has_entries ? drv_acl_parse(*shell->operands++, self.edit != DRV_ACL_REMOVE, error) : NULL;
    g_autoptr(GArray) for_files = entries ? drv_acl_new() : NULL;
    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvAclEntry *entry = &g_array_index(entries, DrvAclEntry, i);
        if (!recurses || !entry->is_default)
            drv_acl_add(for_files, entry->is_default, entry->type, entry->name, entry->rights);
    }
    self.entries = entries;
    self.for_files = for_files;
    return !*error && drv_visit_operands(&(DrvVisitor){shell, change_acl, &self, .recurses = recurses}, error);
}

typedef struct {
    const char *only, *encoding;
    GPtrArray *lines; /* each after its name and a zero */
} Dump;

static gboolean add_line(const char *name, GBytes *value, gpointer data, G_GNUC_UNUSED GError **error)
{
    const Dump *self = data;
    gsize length = 0;
    const guint8 *bytes = g_bytes_get_data(value, &length);

    if (self->only && !g_str_equal(self->only, name))
        return TRUE;
    GString *line = g_string_append(g_string_append_c(g_string_new(name), 0), name);
    char kind = g_ascii_tolower(*self->encoding);
    g_autofree char *text = length == 0   ? NULL
                            : kind == 'h' ? drv_text_hex(bytes, length)
                            : kind == 'b' ? g_base64_encode(bytes, length)
                                          : g_utf8_make_valid((const char *)bytes, (gssize)length);
    if (text)
        g_string_append_printf(line, kind == 'h' ? "=0x%s" : kind == 'b' ? "=0s%s" : "=\"%s\"", text);
    g_ptr_array_add(self->lines, g_string_free(line, FALSE));
    return TRUE;
}

/* The stock tool prints them in the order of a Java HashMap's slots. */
static guint32 slot_of(const char *name, guint count)
{
    g_autofree gunichar2 *units = g_utf8_to_utf16(name, -1, NULL, NULL, NULL);
    guint32 hash = 0, slots = 16;

    for (const gunichar2 *unit = units; unit && *unit; unit++)
        hash = hash * 31 + *unit;
    while (count > slots / 4 * 3)
        slots *= 2;
    return (hash ^ hash >> 16) & (slots - 1);
}

static int by_slot(gconstpointer a, gconstpointer b, gpointer count)
{
    return (int)slot_of(*(char *const *)a, *(guint *)count) - (int)slot_of(*(char *const *)b, *(guint *)count);
}

static gboolean expect_cluster(const DrvPathData *item, GError **error)
{
    return drv_path_data_can(item, DRV_CAP_CLUSTER) ||
           drv_fail(error, DRV_ERROR_UNSUPPORTED, "extended attributes are supported on HDFS only");
}

/* `name` may be NULL. */
static gboolean check_name(const char *name, GError **error)
{
    return !name ||
           g_regex_match_simple("^(user|trusted|security|system|raw)\\..", name, G_REGEX_RAW | G_REGEX_CASELESS, 0) ||
           drv_fail(error, DRV_ERROR_USAGE,
                    "An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'");
}

static gboolean print_xattrs(const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    Dump self = {drv_shell_has(shell, "d") ? NULL : drv_shell_value(shell, "n"), data, lines};

    drv_shell_print(shell, "# file: %s\n", item->shown);
    g_autoptr(DrvAttributes) found =
        expect_cluster(item, error) && check_name(self.only, error)
            ? drv_storage_get_attributes(&item->entry, DRV_KEEP_XATTRS | DRV_KEEP_RAW_XATTRS, error)
            : NULL;
    if (!found || !drv_xattrs_each(found->xattrs, add_line, &self, error))
        return FALSE;
    g_ptr_array_sort_with_data(lines, by_slot, &lines->len);
    for (guint i = 0; i < lines->len; i++)
        drv_shell_print(shell, "%s\n", strchr(lines->pdata[i], 0) + 1);
    return !self.only || lines->len > 0 || drv_fail(error, DRV_ERROR_FAILED, "it has no attribute %s", self.only) ||
           drv_stock_text(error, "At least one of the attributes provided was not found.");
}

static gboolean run_getfattr(DrvShell *shell, GError **error)
{
    g_autofree char *encoding = g_ascii_strdown(drv_shell_value(shell, "e") ?: "text", -1);

    if (!g_strv_contains((const char *const[]){"text", "hex", "base64", NULL}, encoding))
        return drv_fail(error, DRV_ERROR_USAGE, "Invalid/unsupported encoding option specified: %s",
                        drv_shell_value(shell, "e")) ||
               drv_hint(error, "-e takes text, hex or base64");
    if (!drv_shell_has(shell, "d") && !drv_shell_has(shell, "n"))
        return drv_fail(error, DRV_ERROR_USAGE, "Must specify '-n name' or '-d' option.");
    return drv_visit_operands(&(DrvVisitor){shell, print_xattrs, encoding, .recurses = drv_shell_has(shell, "R")},
                              error);
}

static GBytes *decode_value(const char *text, GError **error)
{
    gsize length = strlen(text);

    if (length >= 2 && text[0] == '"' && text[length - 1] == '"')
        return g_bytes_new(text + 1, length - 2);
    if (g_ascii_strncasecmp(text, "0s", 2) == 0)
        return drv_base64_decode(text + 2);
    if (g_ascii_strncasecmp(text, "0x", 2) != 0)
        return g_bytes_new(text, length);
    if (length % 2 || text[2 + strspn(text + 2, "0123456789abcdefABCDEF")])
        return drv_fail_null(error, DRV_ERROR_FAILED, "-v %s is not hexadecimal", text);
    GByteArray *bytes = g_byte_array_new();
    for (text += 2; *text; text += 2)
        g_byte_array_append(bytes, &(guint8){g_ascii_xdigit_value(text[0]) * 16 + g_ascii_xdigit_value(text[1])}, 1);
    return g_byte_array_free_to_bytes(bytes);
}

static gboolean change_xattr(const DrvShell *shell, const DrvPathData *item, gpointer value, GError **error)
{
    const DrvEntry *entry = &item->entry;
    g_autoptr(GString) pair = g_string_new(NULL);

    if (!expect_cluster(item, error) || !check_name(drv_shell_value(shell, "x") ?: drv_shell_value(shell, "n"), error))
        return FALSE;
    if (drv_shell_has(shell, "x"))
        return drv_cluster_remove_xattr(entry->storage, entry->path, drv_shell_value(shell, "x"), error);
    drv_xattrs_append(pair, drv_shell_value(shell, "n"), g_bytes_get_data(value, NULL), g_bytes_get_size(value));
    return drv_storage_set_attributes(entry->storage, entry->path, &(DrvAttributes){.xattrs = pair->str}, error);
}

static gboolean run_setfattr(DrvShell *shell, GError **error)
{
    if (drv_shell_has(shell, "n") == drv_shell_has(shell, "x"))
        return drv_fail(error, DRV_ERROR_USAGE,
                        drv_shell_has(shell, "n") ? "Can not specify both '-n name' and '-x name' option."
                                                  : "Must specify '-n name' or '-x name' option.");
    g_autoptr(GBytes) value = decode_value(drv_shell_value(shell, "v") ?: "", error);
    return value && drv_visit_operands(&(DrvVisitor){shell, change_xattr, .data = value}, error);
}

const DrvVerb drv_acl_verbs[] = {
    {"getfacl", "[-R] PATH", 1, 1, run_getfacl, NULL, "Print ACLs"},
    {"setfacl", "[-R] {-b|-k|-m|-x|--set} [ENTRIES] PATH", 0, 0, run_setfacl, NULL, "Change ACLs"},
    {"getfattr", "[-R] {-n NAME|-d} [-e ENCODING] PATH", 1, 1, run_getfattr, NULL, "Print extended attributes"},
    {"setfattr", "{-n NAME [-v VALUE]|-x NAME} PATH", 1, 1, run_setfattr, NULL, "Set or remove an extended attribute"},
    {0},
};
