/* state/table.h: a state file of any length: a document as its first line, then one JSON object a line. */
#pragma once
#include "state/document.h"
#include "storage/whole_file.h"

/* Starts a table, which drv_storage_save_scratch() publishes. `head` may be NULL. */
DrvScratch *drv_table_new(const DrvFormat *format, json_t *head, GError **error);

/* A failure shows when the table is saved. */
void drv_table_add(DrvScratch *table, const json_t *row);

/* The first call gets the head. */
typedef gboolean (*DrvTableVisit)(json_t *row, gboolean is_head, gpointer data, GError **error);
gboolean drv_table_load(const DrvEntry *entry, const DrvFormat *format, DrvTableVisit visit, gpointer data,
                        GError **error);
