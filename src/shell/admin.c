/* The verbs of dfsadmin for quotas, safe mode and open files. */
#include "base/context.h"
#include "shell/format.h"
#include "shell/path_data.h"
#include "storage/cluster.h"

#define SAFE_MODE_PAUSE DRV_SECOND

typedef struct {
    DrvQuotaKind kind;
    gint64 limit;
} Quota;

/* A number, perhaps with one of Hadoop's binary prefixes. */
static gboolean parse_amount(const char *text, gint64 *amount, GError **error)
{
    static const char prefixes[] = "kmgtpe";
    g_autofree char *digits = g_strstrip(g_ascii_strdown(text, -1));
    char *last = *digits ? strchr(digits, 0) - 1 : digits;
    const char *prefix = *last ? strchr(prefixes, *last) : NULL;
    int shift = prefix ? 10 * (int)(prefix - prefixes + 1) : 0;

    if (!prefix && g_ascii_isalpha(*last))
        return drv_fail(error, DRV_ERROR_USAGE,
                        "Invalid size prefix '%c' in '%s'. Allowed prefixes are k, m, g, t, p, e(case insensitive)",
                        text[strspn(text, " \t") + (last - digits)], text);
    if (prefix)
        *last = 0;
    if (!g_ascii_string_to_signed(digits, 10, 0, G_MAXINT64 >> shift, amount, NULL))
        return drv_fail(error, DRV_ERROR_USAGE, "\"%s\" is not a valid value for a quota.", text);
    *amount <<= shift;
    return TRUE;
}

static gboolean set_quota(G_GNUC_UNUSED const DrvShell *shell, const DrvPathData *item, gpointer data, GError **error)
{
    const Quota *quota = data;

    return drv_cluster_set_quota(item->entry.storage, item->entry.path, quota->kind, quota->limit, error);
}

static gboolean run_quota(DrvShell *shell, GError **error)
{
    const char *type = drv_shell_value(shell, "storageType");
    Quota quota = {strstr(shell->verb->name, "Space") ? DRV_QUOTA_SPACE : DRV_QUOTA_NAMES, DRV_NO_QUOTA};

    if (g_str_has_prefix(shell->verb->name, "set") && !parse_amount(*shell->operands++, &quota.limit, error))
        return FALSE;
    if (quota.kind == DRV_QUOTA_NAMES && quota.limit == 0)
        return drv_fail(error, DRV_ERROR_USAGE, "Invalid values for quota : 0 and %" G_GINT64_FORMAT, G_MAXINT64);
    if (type && !drv_parse_storage_type(type, &quota.kind, error))
        return FALSE;
    return drv_visit_operands(&(DrvVisitor){shell, set_quota, &quota, .takes_missing = TRUE}, error);
}

static gboolean print_safe_mode(const char *namenode, gboolean is_on, gpointer shell, G_GNUC_UNUSED GError **error)
{
    drv_shell_print(shell, "Safe mode is %s%s%s\n", is_on ? "ON" : "OFF", namenode ? " in " : "", namenode ?: "");
    return TRUE;
}

static gboolean note_safe_mode(G_GNUC_UNUSED const char *namenode, gboolean is_on, gpointer any,
                               G_GNUC_UNUSED GError **error)
{
    *(gboolean *)any |= is_on;
    return TRUE;
}

static gboolean await_leaving(DrvStorage *cluster, GError **error)
{
    for (;;) {
        gboolean is_on = FALSE;
        if (!drv_cluster_safe_mode(cluster, DRV_SAFE_MODE_GET, note_safe_mode, &is_on, error))
            return FALSE;
        if (!is_on)
            return TRUE;
        if (!drv_sleep(SAFE_MODE_PAUSE, error))
            return FALSE;
    }
}

static gboolean run_safe_mode(DrvShell *shell, GError **error)
{
    static const char *const actions[] = {[DRV_SAFE_MODE_LEAVE] = "leave",
                                          [DRV_SAFE_MODE_ENTER] = "enter",
                                          [DRV_SAFE_MODE_GET] = "get",
                                          [DRV_SAFE_MODE_FORCE_EXIT] = "forceExit"};
    gboolean waits = g_ascii_strcasecmp(*shell->operands, "wait") == 0;
    guint action = waits ? DRV_SAFE_MODE_GET : DRV_SAFE_MODE_LEAVE;

    while (!waits && action < G_N_ELEMENTS(actions) && g_ascii_strcasecmp(*shell->operands, actions[action]) != 0)
        action++;
    if (action == G_N_ELEMENTS(actions))
        return drv_fail(error, DRV_ERROR_USAGE, "there is no action %s", *shell->operands);
    DrvStorage *cluster = drv_shell_open_default(shell, error);
    if (!cluster || (waits && !await_leaving(cluster, error)))
        return FALSE;
    return drv_cluster_safe_mode(cluster, action, print_safe_mode, shell, error);
}

typedef struct {
    const DrvShell *shell;
    gboolean has_header;
} OpenFiles;

static void print_header(OpenFiles *self)
{
    if (!self->has_header)
        drv_shell_print(self->shell, "%-20s\t%-20s\tOpen File Path\n", "Client Host", "Client Name");
    self->has_header = TRUE;
}

static gboolean print_lease(const DrvLease *lease, gpointer data, GError **error)
{
    OpenFiles *self = data;

    print_header(self);
    drv_shell_print(self->shell, "%-20s\t%-20s\t%*s\n", lease->host, lease->client, drv_text_padding(lease->path, 20),
                    lease->path);
    return drv_proceed(error);
}

static gboolean run_open_files(DrvShell *shell, GError **error)
{
    g_autofree char *prefix = g_strstrip(g_strdup(drv_shell_value(shell, "path") ?: ""));
    DrvStorage *cluster = drv_shell_open_default(shell, error);
    OpenFiles self = {.shell = shell};

    if (!cluster || !drv_cluster_list_leases(cluster, *prefix ? prefix : "/",
                                             drv_shell_has(shell, "blockingDecommission"), print_lease, &self, error))
        return FALSE;
    print_header(&self);
    return TRUE;
}

const DrvVerb drv_admin_verbs[] = {
    {"setQuota", "NAMES DIRECTORY...", 2, 0, run_quota, NULL, "Limit the number of names under directories"},
    {"clrQuota", "DIRECTORY...", 1, 0, run_quota, NULL, "Remove that limit"},
    {"setSpaceQuota", "BYTES [-storageType TYPE] DIRECTORY...", 2, 0, run_quota, NULL,
     "Limit the space that the replicas under directories take, as in 50g"},
    {"clrSpaceQuota", "[-storageType TYPE] DIRECTORY...", 1, 0, run_quota, NULL, "Remove the limit on space"},
    {"safemode", "{enter|leave|get|wait|forceExit}", 1, 1, run_safe_mode, NULL,
     "Enter, leave, show or wait out the NameNodes' safe mode"},
    {"listOpenFiles", "[-blockingDecommission] [-path PREFIX]", 0, DRV_NO_OPERANDS, run_open_files, NULL,
     "List the files that are open for writing, with their writers"},
    {0},
};
