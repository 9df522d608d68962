#include "hbase/import/import_settings.h"

static gboolean refuse_java(DrvConf *conf, GError **error)
{
    static const char *const keys[] = {"import.filter.class", "import.filter.args"};

    for (gsize i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (drv_conf_get(conf, keys[i]))
            return drv_fail(error, DRV_ERROR_USAGE, "%s is not supported: it needs HBase's Java classes", keys[i]);
    }
    return TRUE;
}

static gboolean read_renames(DrvImportSettings *self, DrvConf *conf, GError **error)
{
    g_auto(GStrv) pairs = g_strsplit(drv_conf_get(conf, DRV_IMPORT_RENAMES) ?: "", ",", -1);

    self->renames = g_ptr_array_new_with_free_func(g_free);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) names = g_strsplit(g_strstrip(*pair), ":", -1);
        if (*names && (g_strv_length(names) != 2 || !*g_strstrip(names[0]) || !*g_strstrip(names[1])))
            return drv_fail(error, DRV_ERROR_USAGE, DRV_IMPORT_RENAMES " takes OLD:NEW,..., not \"%s\"", *pair);
        for (char **name = names; *name; name++)
            g_ptr_array_add(self->renames, g_strdup(*name));
    }
    return TRUE;
}

static gboolean read_durability(DrvImportSettings *self, DrvConf *conf, GError **error)
{
    static const char *const names[] = {"USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"};
    const char *name = drv_conf_get(conf, DRV_IMPORT_DURABILITY) ?: names[DRV_WAL_DEFAULT];

    for (self->durability = 0; self->durability < G_N_ELEMENTS(names); self->durability++) {
        if (g_ascii_strcasecmp(name, names[self->durability]) == 0)
            return TRUE;
    }
    return drv_fail(error, DRV_ERROR_USAGE,
                    DRV_IMPORT_DURABILITY " must be USE_DEFAULT, SKIP_WAL, ASYNC_WAL, SYNC_WAL or FSYNC_WAL");
}

gboolean drv_import_settings_read(DrvImportSettings *self, DrvConf *conf, GError **error)
{
    self->bulk_output = drv_conf_get(conf, DRV_IMPORT_BULK_OUTPUT);
    return refuse_java(conf, error) && read_renames(self, conf, error) && read_durability(self, conf, error);
}

void drv_import_settings_clear(DrvImportSettings *self)
{
    g_clear_pointer(&self->renames, g_ptr_array_unref);
}

DrvSlice drv_import_settings_rename(const DrvImportSettings *self, DrvSlice family)
{
    for (guint i = self->renames->len; i > 0; i -= 2) {
        if (drv_slice_equal(family, drv_slice_of_text(self->renames->pdata[i - 2])))
            return drv_slice_of_text(self->renames->pdata[i - 1]);
    }
    return family;
}
