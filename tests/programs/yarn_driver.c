/* Both sides of yarn/driver.h, with tasks that echo their items. Usage: programs-yarn_driver TASKS [KEY=VALUE]...
 * Each line of the input is an item, "BYTES FILES [TEXT]", and an empty line ends a round. Each answer is printed as
 * "SERIAL ITEM". With test.cut=true, the items are only cut into shards, and the size of each is printed. */
#include "base/context.h"
#include "base/failpoint.h"
#include "base/self.h"
#include "storage/whole_file.h"
#include "yarn/driver.h"
#include "yarn/streaming_options.h"
#include "yarn/shards.h"
#include "yarn/task.h"

static gboolean echo_item(guint64 number, GBytes *item, gpointer task, GError **error)
{
    const DrvTaskFacts *facts = drv_task_facts(task);
    g_autoptr(GByteArray) answer = g_byte_array_new();

    g_byte_array_append(answer, (const guint8 *)&facts->serial, sizeof facts->serial);
    facts->report->files_copied++;
    facts->report->files_done++;
    return drv_failpoint("item", error) && (g_str_has_suffix(g_bytes_get_data(item, NULL), "unanswered") ||
                                            drv_task_answer(task, number, answer, error));
}

static gboolean echo(DrvTask *task, GError **error)
{
    return drv_task_each(task, echo_item, task, error);
}

static gboolean print_answer(GBytes *item, GBytes *answer, G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error)
{
    g_print("%u %s\n", *(const guint *)g_bytes_get_data(answer, NULL), (const char *)g_bytes_get_data(item, NULL));
    return TRUE;
}

static void print_event(const DrvEvent *event, G_GNUC_UNUSED gpointer data)
{
    g_printerr("%s\n", event->message);
}

/* NULL at the end of a round. */
static GByteArray *read_item(guint64 *bytes, guint64 *files)
{
    char line[512], *rest = NULL;

    if (!fgets(line, sizeof line, stdin) || !*g_strchomp(line))
        return NULL;
    *bytes = g_ascii_strtoull(line, &rest, 10);
    *files = g_ascii_strtoull(rest, NULL, 10);
    return g_byte_array_append(g_byte_array_new(), (const guint8 *)line, strlen(line) + 1);
}

static gboolean add_items(DrvYarnDriver *driver, DrvShards *shards, GError **error)
{
    for (guint64 bytes = 0, files = 0;;) {
        g_autoptr(GByteArray) item = read_item(&bytes, &files);
        if (!item)
            return TRUE;
        if (!(driver ? drv_yarn_add(driver, item, bytes, files, error)
                     : drv_shards_add(shards, item, bytes, files, error)))
            return FALSE;
    }
}

static gboolean cut(guint count, GError **error)
{
    g_autoptr(DrvShards) shards = drv_shards_new(error);
    g_autoptr(DrvScratch) plan = drv_scratch_new(error);
    g_autoptr(GArray) ranges = add_items(NULL, shards, error) ? drv_shards_cut(shards, count, plan, error) : NULL;

    for (guint i = 0; ranges && i < ranges->len; i++) {
        DrvTaskFile shard = g_array_index(ranges, DrvTaskFile, i);
        guint64 bytes = 0, files = 0;
        g_assert(drv_task_file_open(&shard, DRV_SHARD_FORMAT, NULL));
        for (GBytes *item = NULL; drv_task_file_next_item(&shard, &item, NULL) && item; g_bytes_unref(item)) {
            char *rest = NULL;
            bytes += g_ascii_strtoull(g_bytes_get_data(item, NULL), &rest, 10);
            files += g_ascii_strtoull(rest, NULL, 10);
        }
        g_print("%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT "\n", bytes, files);
    }
    return ranges != NULL;
}

static gboolean drive(guint tasks, char **definitions, GError **error)
{
    g_autoptr(DrvConf) conf = drv_conf_new();
    DrvReport report = {.event = print_event};

    while (*definitions)
        g_assert(drv_conf_define(conf, *definitions++, NULL));
    if (drv_conf_get_boolean(conf, "test.cut", FALSE))
        return cut(tasks, error);
    const DrvYarnSpec spec = {"echo",  "echo", conf, NULL, tasks, drv_conf_get_boolean(conf, "test.dynamic", FALSE),
                              64 << 20};
    g_autoptr(DrvYarnDriver) driver =
        drv_conf_load_directory(conf, NULL, error) ? drv_yarn_driver_new(&spec, &report, error) : NULL;
    gboolean ok = driver != NULL;
    while (ok && !feof(stdin))
        ok = add_items(driver, NULL, error) && drv_yarn_run_job(driver, "echo", NULL, print_answer, NULL, error);
    g_printerr("copied %u, done %u, lost %d\n", (guint)report.files_copied, (guint)report.files_done,
               driver && drv_yarn_lost_attempts(driver));
    return ok;
}

int main(G_GNUC_UNUSED int count, char **arguments)
{
    g_autoptr(GError) error = NULL;
    DrvContext context = {0};

    drv_self_prepare();
    drv_context_enter(&context);
    if (g_str_equal(arguments[1], DRV_TASK_COMMAND)
            ? drv_task_serve((const DrvTaskKind[]){{"echo", echo}, {0}}, &error)
            : drive(g_ascii_strtoull(arguments[1], NULL, 10), arguments + 2, &error))
        return 0;
    g_printerr("%s\n%s\n", error->message, drv_error_hint(error) ?: "");
    return 1;
}
