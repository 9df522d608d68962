/* usage: programs-big_diff COUNT
 * Plans a made-up snapshot diff of that many entries, and prints the number of steps. */
#include "snapshot/replay_journal.h"

#include <stdio.h>

static gboolean add_task(const DrvStep *step, gpointer agenda, GError **error)
{
    return drv_replay_journal_add(agenda, &(DrvReplayStep){*step, .id = "16385"}, error);
}

int main(int count, char **arguments)
{
    g_autoptr(DrvDiffPlan) plan = drv_diff_plan_new("", FALSE);
    g_autoptr(DrvReplayJournal) agenda = drv_replay_journal_new(json_object());
    g_autoptr(GError) error = NULL;
    guint entries = count == 2 ? g_ascii_strtoull(arguments[1], NULL, 10) : 0;

    for (guint i = 0; i < entries && !error; i++) {
        g_autofree char *path = g_strdup_printf("warehouse/dt=%05u/part-%08u-c000.snappy.parquet", i % 1000, i);
        g_autofree char *target = g_strconcat("archive/", path, NULL);
        drv_diff_plan_add(&(DrvChange){"M+-R"[i % 4], path, i % 4 == 3 ? target : NULL}, plan, &error);
    }
    if (error || !drv_diff_plan_each(plan, add_task, agenda, &error))
        g_error("%s", error->message);
    return printf("%" G_GUINT64_FORMAT "\n", drv_spool_count(agenda->tasks)) < 0;
}
