/* copy/plan/lister.h: lists a directory on both sides, and has each name in it planned. Nothing in a directory is acted
 * on unless both listings are whole. */
#pragma once
#include <glib.h>

/* The listers' work: `item` is a packed action, and `run` the DrvRun. */
void drv_list_directory(GBytes *item, gpointer run);
gsize drv_list_directory_memory(GBytes *item);
