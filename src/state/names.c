#include "state/names.h"

#define MAX_NAME 255

static const char *const prefixes[] = {[DRV_TEMP_PLAIN] = ".drover-tmp.", [DRV_TEMP_JOURNALED] = ".drover-part."};

char *drv_temp_name(DrvTempKind kind, const char *run_id, guint64 number)
{
    return g_strdup_printf("%s%s.%" G_GUINT64_FORMAT, prefixes[kind], run_id, number);
}

static gsize id_length(const char *text)
{
    return strspn(text, "0123456789abcdef");
}

gboolean drv_is_run_id(const char *text)
{
    return id_length(text) == DRV_RUN_ID_LENGTH && !text[DRV_RUN_ID_LENGTH];
}

gboolean drv_temp_name_parse(const char *name, DrvTempKind *kind, char run_id[DRV_RUN_ID_LENGTH + 1])
{
    for (*kind = DRV_TEMP_PLAIN; *name == '.' && *kind <= DRV_TEMP_JOURNALED; ++*kind) {
        const char *id = g_str_has_prefix(name, prefixes[*kind]) ? name + strlen(prefixes[*kind]) : "";
        if (id_length(id) == DRV_RUN_ID_LENGTH && id[DRV_RUN_ID_LENGTH] == '.' && !strchr(id, '/')) {
            g_strlcpy(run_id, id, DRV_RUN_ID_LENGTH + 1);
            return TRUE;
        }
    }
    return FALSE;
}

char *drv_state_beside(const char *name)
{
    gboolean fits = strlen(name) + strlen("." DRV_STATE_INSIDE) <= MAX_NAME;
    g_autofree char *digest = fits ? NULL : g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

    return g_strconcat(".", fits ? name : digest, DRV_STATE_INSIDE, NULL);
}

gboolean drv_is_reserved(const DrvEntry *entry)
{
    char run_id[DRV_RUN_ID_LENGTH + 1];
    DrvTempKind kind = DRV_TEMP_PLAIN;

    if (entry->type == DRV_ENTRY_DIRECTORY)
        return *entry->name == '.' && g_str_has_suffix(entry->name, DRV_STATE_INSIDE);
    return drv_temp_name_parse(entry->name, &kind, run_id);
}

gboolean drv_path_is_reserved(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);

    for (char **name = names; *name; name++) {
        if (drv_is_reserved(&(DrvEntry){.name = *name, .type = DRV_ENTRY_DIRECTORY}))
            return TRUE;
    }
    return FALSE;
}
