/* What users type for Hive, and the names that Hive keeps in directories, partitions and views. */
#include "fuzz.h"

#include "hive/migrate/unit.h"
#include "hive/model/acid.h"
#include "hive/model/filesystem.h"
#include "hive/model/partition.h"
#include "hive/model/sql.h"
#include "hive/migrate/metadata/view.h"
#include "hive/client/jdbc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = size ? g_strndup((const char *)data, size) : g_strdup("");
    g_autofree char *literal = drv_sql_string(text);
    g_auto(DrvJdbcUrl) url = {0};
    g_auto(DrvHiveJob) job = {0};
    DrvAcidName name;

    g_assert(strchr(literal + 1, '\'') == literal + strlen(literal) - 1 && !strchr(literal, '$'));
    if (drv_acid_parse(&name, text, TRUE))
        g_assert(name.first <= name.last && name.bare_length <= size);
    if (drv_jdbc_parse(&url, text, NULL))
        drv_jdbc_apply_node(&url, text, NULL);
    drv_hive_side_name(&job.source, text, NULL);
    g_strfreev(drv_selection_parse(text, NULL));
    g_strfreev(drv_partition_split(text));
    g_strfreev(drv_view_references(text));
    drv_unit_record_parse(text, &(DrvUnitRecord){0});
    drv_mapping_check(text, NULL);
    g_free(drv_view_rename_database(text, "a", "b", (const char *const[]){"t", NULL}));
    return 0;
}
