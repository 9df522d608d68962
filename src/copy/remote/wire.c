#include "copy/remote/wire.h"

#include "copy/commit/committer.h"
#include "state/names.h"

#define DAMAGED "the description of the job is damaged"
#define SPEC_VALUES (sizeof(DrvCopySpec) - offsetof(DrvCopySpec, mode)) /* the bytes that tasks get */

json_t *drv_wire_entry(const DrvEntry *entry, gint store)
{
    return json_pack("{s:i, s:o, s:I, s:I, s:o, s:i, s:I, s:I, s:s*}", "store", store, "path",
                     drv_json_name(entry->path), "size", (json_int_t)entry->size, "mtime", (json_int_t)entry->mtime,
                     "version", drv_json_name(entry->version), "flags", entry->flags, "crc", (json_int_t)entry->crc,
                     "block", (json_int_t)entry->block_size, "policy",
                     entry->erasure_policy && *entry->erasure_policy ? entry->erasure_policy : NULL);
}

DrvEntry *drv_wire_read_entry(const json_t *json, DrvTask *task, GError **error)
{
    g_autofree char *path = drv_json_get_name(json, "path"), *version = drv_json_get_name(json, "version");
    const char *slash = path ? strrchr(path, '/') : NULL;
    DrvStorage *storage = slash ? drv_task_storage(task, drv_json_get_number(json, "store"), error) : NULL;

    if (!slash)
        drv_error_set(error, DRV_ERROR_MALFORMED, "a request names no file");
    return !storage ? NULL
                    : drv_entry_copy(&(DrvEntry){.path = path,
                                                 .name = slash + 1,
                                                 .type = DRV_ENTRY_FILE,
                                                 .size = drv_json_get_number(json, "size"),
                                                 .mtime = (gint64)drv_json_get_number(json, "mtime"),
                                                 .version = version,
                                                 .storage = storage,
                                                 .flags = (DrvEntryFlags)drv_json_get_number(json, "flags"),
                                                 .crc = drv_json_get_number(json, "crc"),
                                                 .block_size = drv_json_get_number(json, "block"),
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
    DrvCopySpec spec = *run->spec;
    gint to = drv_yarn_share(spec.yarn, run->to, error);
    gint from = to >= 0 && run->from ? drv_yarn_share(spec.yarn, run->from, error) : to;
    gboolean is_write_back = drv_run_destination_can(run, DRV_CAP_WRITE_BACK);

    if (from < 0 || (drv_committer_recovery(run) && !drv_recovery_begin(drv_committer_recovery(run), error)))
        return NULL;
    const DrvJournal *journal =
        drv_committer_recovery(run) ? drv_recovery_journal(drv_committer_recovery(run), NULL) : NULL;
    spec.existing.equality = run->equality;
    spec.write.durable |= is_write_back; /* the driver cannot flush what another machine has in memory */
    if (spec.existing.policy == DRV_EXISTING_APPEND)
        spec.existing.policy = DRV_EXISTING_REPLACE; /* a task may run twice at once, so only the driver appends */
    g_autofree char *values = g_base64_encode((const guint8 *)&spec + offsetof(DrvCopySpec, mode), SPEC_VALUES);
    return json_pack("{s:i, s:i, s:o, s:s?, s:o, s:s}", "from", from, "to", to, "root",
                     drv_json_name(run->destination_root), "run",
                     drv_committer_recovery(run) ? drv_recovery_run_id(drv_committer_recovery(run)) : NULL, "journal",
                     drv_json_name(journal ? drv_journal_directory(journal) : NULL), "spec", values);
}

static gboolean read_spec(const DrvTaskFacts *info, DrvCopySpec *spec)
{
    g_autoptr(GBytes) values = drv_base64_decode(drv_json_get_text(info->description, "spec") ?: "");
    DrvResourceLimits *limits = &spec->limits;

    *spec = (DrvCopySpec){0};
    if (!values || g_bytes_get_size(values) != SPEC_VALUES)
        return FALSE;
    memcpy((guint8 *)spec + offsetof(DrvCopySpec, mode), g_bytes_get_data(values, NULL), SPEC_VALUES);
    limits->memory = info->memory;
    limits->bandwidth = limits->task_bandwidth ? drv_bandwidth_constant(limits->task_bandwidth)
                                               : drv_bandwidth_share(&limits->bandwidth, info->at_once);
    return spec->write.storage_class <= DRV_CLASS_COLD_ARCHIVE;
}

gboolean drv_wire_read_spec(DrvTask *task, DrvCopySpec *spec, GError **error)
{
    return read_spec(drv_task_facts(task), spec) || drv_fail(error, DRV_ERROR_MALFORMED, DAMAGED);
}

gboolean drv_wire_read_job(DrvTask *task, DrvRun *run, GError **error)
{
    const DrvTaskFacts *facts = drv_task_facts(task);
    const json_t *json = facts->description;
    const char *run_id = drv_json_get_text(json, "run");
    g_autofree char *journal = drv_json_get_name(json, "journal");

    gboolean writes = !drv_run_compares(run);

    run->destination_root = drv_json_get_name(json, "root");
    if (!run->destination_root || (writes && !drv_is_run_id(run_id ?: "")))
        return drv_fail(error, DRV_ERROR_MALFORMED, DAMAGED);
    if (!(run->to = drv_task_storage(task, drv_json_get_number(json, "to"), error)) ||
        !(run->from = drv_task_storage(task, drv_json_get_number(json, "from"), error)))
        return FALSE;
    if (writes)
        drv_committer_join(run, drv_recovery_new_for_task(run->to, run_id, journal, facts->serial));
    return TRUE;
}
