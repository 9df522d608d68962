#include "copy/remote/wire.h"

#include "state/names.h"

GByteArray *drv_wire_print(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT);

    return g_byte_array_new_take((guint8 *)text, strlen(text));
}

json_t *drv_wire_entry(const DrvEntry *entry, gint store)
{
    return json_pack("{s:i, s:o, s:I, s:I, s:o, s:i, s:I, s:s*}", "store", store, "path", drv_json_name(entry->path),
                     "size", (json_int_t)entry->size, "mtime", (json_int_t)entry->mtime, "version",
                     drv_json_name(entry->version), "flags", entry->flags, "block", (json_int_t)entry->block_size,
                     "policy", entry->erasure_policy && *entry->erasure_policy ? entry->erasure_policy : NULL);
}

DrvEntry *drv_wire_read_entry(const json_t *json, DrvTask *task, GError **error)
{
    g_autofree char *path = drv_json_get_name(json, "path"), *version = drv_json_get_name(json, "version");
    const char *slash = path ? strrchr(path, '/') : NULL;
    DrvStorage *storage = slash ? drv_task_storage(task, drv_wire_number(json, "store"), error) : NULL;

    if (!slash)
        drv_error_set(error, DRV_ERROR_MALFORMED, "an errand names no file");
    return !storage ? NULL
                    : drv_entry_copy(&(DrvEntry){.path = path,
                                                 .name = slash + 1,
                                                 .type = DRV_ENTRY_FILE,
                                                 .size = drv_wire_number(json, "size"),
                                                 .mtime = (gint64)drv_wire_number(json, "mtime"),
                                                 .version = version,
                                                 .storage = storage,
                                                 .flags = (DrvEntryFlags)drv_wire_number(json, "flags"),
                                                 .block_size = drv_wire_number(json, "block"),
                                                 .erasure_policy = drv_json_get_text(json, "policy")});
}

DrvAttributes drv_wire_attributes(const json_t *request)
{
    DrvAttributes attributes = {0};

    drv_attributes_merge_json(&attributes, json_object_get(request, "attributes"));
    return attributes;
}

json_t *drv_wire_job(DrvRun *run, GError **error)
{
    const DrvCopySpec *spec = run->spec;
    const DrvBulkSpec bulk = spec->bulk ? *spec->bulk : (DrvBulkSpec){0};
    gint to = drv_yarn_share(spec->farm, run->to, error);
    gint from = to >= 0 && run->from ? drv_yarn_share(spec->farm, run->from, error) : to;
    gboolean is_write_back = (drv_storage_caps(run->to, run->destination_root) & DRV_CAP_WRITE_BACK) != 0;

    if (from < 0 || (run->recovery && !drv_recovery_begin(run->recovery, error)))
        return NULL;
    const DrvJournal *journal = run->recovery ? drv_recovery_journal(run->recovery, NULL) : NULL;
    /* The driver cannot flush what another machine has in memory. */
    return json_pack("{s:i, s:i, s:o, s:s?, s:o, s:i, s:i, s:I, s:I, s:I, s:I, s:b, s:b, s:b, s:b, s:b, s:b, s:b, s:b}",
                     "from", from, "to", to, "root", drv_json_name(run->destination_root), "run",
                     run->recovery ? drv_recovery_run_id(run->recovery) : NULL, "journal",
                     drv_json_name(journal ? drv_journal_directory(journal) : NULL), "equality", run->equality, "class",
                     spec->storage_class, "workers", (json_int_t)spec->workers, "part_size",
                     (json_int_t)spec->part_size, "bandwidth", (json_int_t)spec->bandwidth, "task_bandwidth",
                     (json_int_t)spec->task_bandwidth, "compares_only", spec->compares_only, "records_mtime",
                     spec->records_mtime, "durable", spec->durable || is_write_back, "limits_modes", spec->limits_modes,
                     "verbose", spec->verbose, "recodes", bulk.recodes, "joins", bulk.joins, "moves", bulk.moves);
}

gboolean drv_wire_read_job(DrvTask *task, DrvRun *run, DrvCopySpec *spec, DrvBulkSpec *bulk, GError **error)
{
    const DrvTaskFacts *facts = drv_task_facts(task);
    const json_t *json = facts->description;
    const char *run_id = drv_json_get_text(json, "run");
    guint64 all = drv_wire_number(json, "bandwidth");
    g_autofree char *journal = drv_json_get_name(json, "journal");

    *bulk = (DrvBulkSpec){.recodes = drv_wire_flag(json, "recodes"),
                          .joins = drv_wire_flag(json, "joins"),
                          .moves = drv_wire_flag(json, "moves")};
    *spec = (DrvCopySpec){
        .compares_only = drv_wire_flag(json, "compares_only"),
        .records_mtime = drv_wire_flag(json, "records_mtime"),
        .storage_class = (DrvStorageClass)MIN(drv_wire_number(json, "class"), DRV_CLASS_COLD_ARCHIVE),
        .durable = drv_wire_flag(json, "durable"),
        .limits_modes = drv_wire_flag(json, "limits_modes"),
        .verbose = drv_wire_flag(json, "verbose"),
        .workers = drv_wire_number(json, "workers"),
        .memory = facts->memory,
        .part_size = drv_wire_number(json, "part_size"),
        .bandwidth = drv_wire_number(json, "task_bandwidth")
                         ?: all ? MAX(all / MAX(facts->at_once, 1), 1)
                                : 0,
    };
    run->equality = (DrvEquality)MIN(drv_wire_number(json, "equality"), DRV_EQUAL_NEVER);
    run->rate.bytes_per_second = spec->bandwidth;
    run->destination_root = drv_json_get_name(json, "root");
    if (!run->destination_root || (!spec->compares_only && !(run_id && drv_is_run_id(run_id))))
        return drv_fail(error, DRV_ERROR_MALFORMED, "the description of the job is damaged");
    if (!(run->to = drv_task_storage(task, drv_wire_number(json, "to"), error)) ||
        !(run->from = drv_task_storage(task, drv_wire_number(json, "from"), error)))
        return FALSE;
    run->recovery = spec->compares_only ? NULL : drv_recovery_new_for_task(run->to, run_id, journal, facts->serial);
    return TRUE;
}
