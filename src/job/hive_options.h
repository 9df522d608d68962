/* job/hive_options.h: the options that select Hive tables, for every command that takes several. */
#pragma once
#include "base/option.h"
#include "hive/model/selection.h"

/* Defines their rows, for the DrvTableSelectionOptions at `member` of the settings. The file defines FIELD first. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name */
#define DRV_DEFINE_TABLE_SELECTION_OPTIONS(member)                                                                     \
    static const DrvOption table_names = DRV_OPERAND("name", LIST, member.names);                                      \
    static const DrvOption all_tables = DRV_FLAG("all", member.all, "Take every database");                            \
    static const DrvOption exclude_tables =                                                                            \
        DRV_VALUE("exclude", LIST, member.excludes, "PATTERN", "Leave out these, as in 'tmp_*' or '*.*_old'");         \
    static const DrvOption tables_from =                                                                               \
        DRV_VALUE("tables-from", TEXT, member.file, "FILE", "Take the names or patterns in FILE, one a line")
/* NOLINTEND(bugprone-macro-parentheses) */

#define DRV_TABLE_SELECTION_OPTIONS &table_names, &all_tables, &exclude_tables, &tables_from
#define DRV_TABLE_SELECTION_OPERANDS "[DB[.TABLE]...]"
