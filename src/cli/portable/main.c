/* Prints what a portable folder holds for the drover beside this program: a name, a tab and a path on each line. */
#include "base/self.h"

#include <stdio.h>

static void print_file(gpointer name, gpointer path, G_GNUC_UNUSED gpointer data)
{
    printf("%s\t%s\n", (char *)name, (char *)path);
}

int main(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GHashTable) files = drv_self_files(&error);

    if (files)
        g_hash_table_foreach(files, print_file, NULL);
    else
        (void)fprintf(stderr, "drover-portable: %s\n", error->message);
    return !files;
}
