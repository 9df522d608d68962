/* hive/client/constraints.h: a table's constraints. Each is a list of rows, one for each of its columns. */
#pragma once
#include "hive/client/calls.h"

typedef struct {
    const char *words, *get, *add;
    const char *request;                /* the fields for the database, the table and the catalog */
    int database, table, name, catalog; /* of a row */
    int column;                         /* 0 where a constraint need have none */
} DrvConstraintKind;

/* In the order in which they can be added, up to the foreign keys. */
extern const DrvConstraintKind drv_constraint_kinds[], *const drv_foreign_keys;

/* The rows of all constraints of one kind. A metastore that lacks the kind has none. */
DrvThrift *drv_metastore_constraints(DrvMetastore *self, const DrvConstraintKind *kind, const char *database,
                                     const char *table, GError **error);
gboolean drv_metastore_add_constraint(DrvMetastore *self, const DrvConstraintKind *kind, DrvThrift *rows,
                                      GError **error);
gboolean drv_metastore_drop_constraint(DrvMetastore *self, const char *database, const char *table, const char *name,
                                       GError **error);

const char *drv_constraint_name(const DrvConstraintKind *kind, const DrvThrift *row);
gboolean drv_constraint_lacks_column(const DrvConstraintKind *kind, const DrvThrift *row);
void drv_constraint_move(const DrvConstraintKind *kind, DrvThrift *row, const char *catalog, const char *database,
                         const char *table);

/* What a row says, without its own name and its table's. */
char *drv_constraint_describe(const DrvConstraintKind *kind, DrvThrift *row);
