#include "yarn/result.h"

void drv_result_begin(FILE *out)
{
    drv_task_file_put(out, DRV_TASK_RECORD_FORMAT, DRV_RESULT_FORMAT, strlen(DRV_RESULT_FORMAT));
}

/* Takes `body`. */
static void put_json(FILE *out, DrvTaskRecordKind kind, json_t *body)
{
    g_autoptr(json_t) owned = body;
    g_autofree char *text = json_dumps(owned, JSON_COMPACT);

    drv_task_file_put(out, kind, text, text ? strlen(text) : 0);
}

void drv_result_put_event(FILE *out, const DrvEvent *event)
{
    put_json(out, DRV_TASK_RECORD_EVENT,
             json_pack("{s:i, s:o, s:o, s:o, s:o, s:I, s:o}", "type", event->type, "name", drv_json_name(event->name),
                       "path", drv_json_name(event->path), "message", drv_json_name(event->message), "hint",
                       drv_json_name(event->hint), "size", (json_int_t)event->size, "fields",
                       drv_json_name(event->fields)));
}

static gboolean put_answer(GBytes *answer, gpointer out, G_GNUC_UNUSED GError **error)
{
    drv_task_file_put(out, DRV_TASK_RECORD_ANSWER, g_bytes_get_data(answer, NULL), g_bytes_get_size(answer));
    return TRUE;
}

gboolean drv_result_end(FILE *out, const DrvReport *report, DrvSpool *answers, GError **error)
{
    json_t *counters = json_object();

#define PUT(name) json_object_set_new(counters, #name, json_integer((json_int_t)report->name));
    DRV_COUNTERS(PUT)
#undef PUT
    put_json(out, DRV_TASK_RECORD_COUNTERS, counters);
    if (!drv_spool_each(answers, put_answer, out, error))
        return FALSE;
    drv_task_file_put(out, DRV_TASK_RECORD_END, NULL, 0);
    return drv_scratch_flush(out, error);
}

static gboolean take_event(const json_t *body, DrvReport *report)
{
    json_int_t type = drv_json_get_number(body, "type");
    g_autofree char *name = drv_json_get_name(body, "name"), *path = drv_json_get_name(body, "path");
    g_autofree char *message = drv_json_get_name(body, "message"), *hint = drv_json_get_name(body, "hint");
    g_autofree char *fields = drv_json_get_name(body, "fields");
    gboolean has_name = type == DRV_EVENT_ACTION || type == DRV_EVENT_DIFFERENCE;

    if (type < 0 || type >= DRV_EVENT_OUTPUT || !(has_name ? name : message))
        return FALSE;
    if (report)
        report->event(&(DrvEvent){type, name, path, message, hint, drv_json_get_number(body, "size"), fields},
                      report->data);
    return TRUE;
}

static gboolean take_json(DrvTaskRecordKind kind, GBytes *bytes, DrvReport *report, GError **error)
{
    g_autoptr(json_t) body = drv_json_parse(bytes);

    if (!json_is_object(body) ||
        (kind == DRV_TASK_RECORD_EVENT ? !take_event(body, report) : kind != DRV_TASK_RECORD_COUNTERS))
        return drv_fail(error, DRV_ERROR_MALFORMED, "it has a damaged record");
    if (report && kind == DRV_TASK_RECORD_COUNTERS) {
#define ADD(name) report->name += drv_json_get_number(body, #name);
        DRV_COUNTERS(ADD)
#undef ADD
    }
    return TRUE;
}

static gboolean walk(DrvTaskFile result, DrvTaskFile shard, DrvReport *report, DrvYarnCollect collect, gpointer data,
                     GError **error)
{
    gboolean ok =
        drv_task_file_open(&result, DRV_RESULT_FORMAT, error) && drv_task_file_open(&shard, DRV_SHARD_FORMAT, error);

    for (DrvTaskRecordKind kind = 0; ok && kind != DRV_TASK_RECORD_END;) {
        g_autoptr(GBytes) bytes = drv_task_file_next(&result, &kind, error), item = NULL;
        if (!bytes)
            return FALSE;
        if (kind != DRV_TASK_RECORD_ANSWER && kind != DRV_TASK_RECORD_END) {
            ok = take_json(kind, bytes, report, error);
            continue;
        }
        if (!drv_task_file_next_item(&shard, &item, error))
            return FALSE;
        if (!item != (kind == DRV_TASK_RECORD_END))
            return drv_fail(error, DRV_ERROR_MALFORMED, "it has %s answers than the shard has items",
                            item ? "fewer" : "more");
        ok = !item || !collect || collect(item, bytes, data, error);
    }
    return ok;
}

gboolean drv_result_read(DrvTaskFile result, DrvTaskFile shard, DrvReport *report, DrvYarnCollect collect,
                         gpointer data, GError **error)
{
    return (walk(result, shard, NULL, NULL, NULL, error) || drv_prefix(error, "a task's result is unusable: ")) &&
           walk(result, shard, report, collect, data, error);
}
