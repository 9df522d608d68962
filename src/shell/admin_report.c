/* dfsadmin -report. */
#include "shell/shell.h"
#include "storage/cluster.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <time.h>

/* As in "DFS Used: 1536 (1.50 KB)". */
static void print_bytes(const DrvShell *shell, const char *label, guint64 bytes)
{
    guint step = (g_bit_storage(bytes) - 1) / 10;
    guint64 unit = (guint64)1 << (10 * step);
    double amount = (double)bytes / (double)unit;
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    if (amount >= 1023.995) {
        amount /= 1024;
        step++;
    }
    g_ascii_formatd(number, sizeof number, bytes % unit ? "%.2f" : "%.0f", amount);
    drv_shell_print(shell, "%s: %" G_GUINT64_FORMAT " (%s %.*sB)\n", label, bytes, number, step > 0, &" KMGTPE"[step]);
}

static void print_share(const DrvShell *shell, const char *label, guint64 part, guint64 whole, double of_nothing)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];

    g_ascii_formatd(number, sizeof number, "%.2f", whole ? (double)part * 100 / (double)whole : of_nothing);
    drv_shell_print(shell, "%s%%: %s%%\n", label, number);
}

static void print_time(const DrvShell *shell, const char *label, guint64 milliseconds)
{
    char text[80] = "";
    struct tm parts;

    if (localtime_r(&(time_t){(time_t)(milliseconds / 1000)}, &parts))
        (void)strftime(text, sizeof text, "%a %b %d %T %Z %Y", &parts);
    drv_shell_print(shell, "%s: %s\n", label, text);
}

static void print_count(const DrvShell *shell, const char *label, gint64 count)
{
    if (count >= 0)
        drv_shell_print(shell, "\t%s: %" G_GINT64_FORMAT "\n", label, count);
}

static void print_health(const DrvShell *shell, const DrvClusterHealth *health)
{
    static const char urgent[] = "Low redundancy blocks with highest priority to recover";
    const DrvCapacity *space = &health->capacity;

    if (health->is_in_safe_mode)
        drv_shell_print(shell, "Safe mode is ON\n");
    print_bytes(shell, "Configured Capacity", space->size);
    print_bytes(shell, "Present Capacity", space->used + space->available);
    print_bytes(shell, "DFS Remaining", space->available);
    print_bytes(shell, "DFS Used", space->used);
    print_share(shell, "DFS Used", space->used, space->used + space->available, 0);
    drv_shell_print(shell, "Replicated Blocks:\n");
    print_count(shell, "Under replicated blocks", health->replicated.low_redundancy);
    print_count(shell, "Blocks with corrupt replicas", health->replicated.corrupt);
    print_count(shell, "Missing blocks", health->replicated.missing);
    print_count(shell, "Missing blocks (with replication factor 1)", health->replicated.missing_single);
    print_count(shell, urgent, health->replicated.urgent);
    print_count(shell, "Pending deletion blocks", health->replicated.pending_deletion);
    if (health->has_striped)
        drv_shell_print(shell, "Erasure Coded Block Groups: \n");
    print_count(shell, "Low redundancy block groups", health->striped.low_redundancy);
    print_count(shell, "Block groups with corrupt internal blocks", health->striped.corrupt);
    print_count(shell, "Missing block groups", health->striped.missing);
    print_count(shell, urgent, health->striped.urgent);
    print_count(shell, "Pending deletion blocks", health->striped.pending_deletion);
    drv_shell_print(shell, "\n-------------------------------------------------\n");
}

static void print_name(const DrvShell *shell, const DrvDataNodeReport *node)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    char host[NI_MAXHOST];

    drv_shell_print(shell, "Name: %s:%u", node->ip, node->port);
    if (inet_pton(AF_INET, node->ip, &address.sin_addr) == 1 &&
        getnameinfo((struct sockaddr *)&address, sizeof address, host, sizeof host, NULL, 0, 0) == 0)
        drv_shell_print(shell, " (%s)", host);
    drv_shell_print(shell, "\nHostname: %s\n", node->host);
}

typedef struct {
    const DrvShell *shell;
    const char *title;
    gboolean has_title; /* it is printed */
} Section;

static void print_title(Section *self, gsize count)
{
    if (!self->has_title)
        drv_shell_print(self->shell, "%s datanodes (%" G_GSIZE_FORMAT "):\n\n", self->title, count);
    self->has_title = TRUE;
}

static void print_datanode(const DrvDataNodeReport *node, gsize count, gpointer data)
{
    static const char *const states[] = {"Normal", "Decommission in progress", "Decommissioned", "Entering maintenance",
                                         "In maintenance"};
    const DrvShell *shell = ((Section *)data)->shell;
    guint64 cache_left = node->cache_size - MIN(node->cache_used, node->cache_size);

    print_title(data, count);
    print_name(shell, node);
    if (node->rack && !g_str_equal(node->rack, "/default-rack"))
        drv_shell_print(shell, "Rack: %s\n", node->rack);
    if (node->upgrade_domain)
        drv_shell_print(shell, "Upgrade domain: %s\n", node->upgrade_domain);
    drv_shell_print(shell, "Decommission Status : %s\n",
                    states[node->admin_state < G_N_ELEMENTS(states) ? node->admin_state : 0]);
    print_bytes(shell, "Configured Capacity", node->capacity.size);
    print_bytes(shell, "DFS Used", node->capacity.used);
    print_bytes(shell, "Non DFS Used", node->used_by_others);
    print_bytes(shell, "DFS Remaining", node->capacity.available);
    print_share(shell, "DFS Used", node->capacity.used, node->capacity.size, 100);
    print_share(shell, "DFS Remaining", node->capacity.available, node->capacity.size, 0);
    print_bytes(shell, "Configured Cache Capacity", node->cache_size);
    print_bytes(shell, "Cache Used", node->cache_used);
    print_bytes(shell, "Cache Remaining", cache_left);
    print_share(shell, "Cache Used", node->cache_used, node->cache_size, 100);
    print_share(shell, "Cache Remaining", cache_left, node->cache_size, 0);
    drv_shell_print(shell, "Xceivers: %u\n", node->xceivers);
    print_time(shell, "Last contact", node->last_contact);
    if (node->last_block_report)
        print_time(shell, "Last Block Report", node->last_block_report);
    else
        drv_shell_print(shell, "Last Block Report: Never\n");
    drv_shell_print(shell, "Num of Blocks: %u\n\n\n", node->blocks);
}

static gboolean run_report(DrvShell *shell, GError **error)
{
    static const struct {
        const char *option, *title;
        DrvDataNodeGroup group;
    } sections[] = {{"live", "Live", DRV_NODES_LIVE},
                    {"dead", "Dead", DRV_NODES_DEAD},
                    {"decommissioning", "Decommissioning", DRV_NODES_DECOMMISSIONING},
                    {"enteringmaintenance", "Entering maintenance", DRV_NODES_ENTERING_MAINTENANCE},
                    {"inmaintenance", "In maintenance", DRV_NODES_IN_MAINTENANCE}};
    DrvStorage *cluster = drv_shell_open_default(shell, error);
    DrvClusterHealth health;

    if (!cluster || !drv_cluster_health(cluster, &health, error))
        return FALSE;
    print_health(shell, &health);
    for (gsize i = 0; i < G_N_ELEMENTS(sections); i++) {
        Section section = {shell, .title = sections[i].title};
        gboolean is_named = drv_shell_has(shell, sections[i].option);
        /* Hadoop 2 may not know of maintenance. */
        gboolean is_known = health.has_striped || sections[i].group <= DRV_NODES_DECOMMISSIONING;
        if (!is_named && (g_hash_table_size(shell->options) > 0 || !is_known))
            continue;
        if (!drv_cluster_list_datanodes(cluster, sections[i].group, print_datanode, &section, error))
            return FALSE;
        if (is_named)
            print_title(&section, 0);
    }
    return TRUE;
}

const DrvVerb drv_report_verbs[] = {
    {"report", "[-live] [-dead] [-decommissioning] [-enteringmaintenance] [-inmaintenance]", 0, DRV_NO_OPERANDS,
     run_report, "-slownodes", "Print the cluster's capacity, and the state of its blocks and DataNodes"},
    {0},
};
