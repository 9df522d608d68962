#include "base/self.h"

#include "base/error.h"
#include "base/path.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* A host's name service modules may ask for these, and the host's own do not work with another libc. */
static const char *const parts_of_libc[] = {"libpthread.so.0", "libdl.so.2",     "librt.so.1",        "libutil.so.1",
                                            "libm.so.6",       "libresolv.so.2", "libnss_compat.so.2"};

static const char *const authorities[] = {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                          "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

static char **host_environ;
static gboolean is_program; /* and not the library in another one, or a test */

/* The path of the file that is mapped at `address`. After an upgrade, that path holds its successor. */
static char *file_at(guintptr address)
{
    g_autofree char *maps = NULL;

    if (!g_file_get_contents("/proc/self/maps", &maps, NULL, NULL))
        return NULL;
    g_auto(GStrv) lines = g_strsplit(maps, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *rest = NULL, *path = strchr(*line, '/');
        if (path && g_ascii_strtoull(*line, &rest, 16) <= address && address < g_ascii_strtoull(rest + 1, NULL, 16))
            return g_strndup(path, strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0));
    }
    return NULL;
}

static char *own_file(void)
{
    return file_at((guintptr)own_file);
}

/* NULL unless the process runs from one. The kernel gives no AT_BASE when the loader is itself the command. */
static char *portable_folder(void)
{
    g_autofree char *own = getauxval(AT_BASE) ? NULL : own_file();
    g_autofree char *libc = own ? drv_path_sibling(own, "libc.so.6") : NULL;

    return libc && access(libc, F_OK) == 0 ? drv_path_parent(own) : NULL;
}

char *drv_self_find(const char *name)
{
    static const char *const places[] = {".", DROVER_LIBRARY_TO_PROGRAMS};
    g_autofree char *own = own_file(), *folder = own ? drv_path_parent(own) : NULL;

    for (gsize i = 0; folder && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(folder, places[i], name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR) && access(path, X_OK) == 0)
            return realpath(path, NULL);
    }
    return g_find_program_in_path(name);
}

static char *find_program(GError **error)
{
    char *found = is_program ? own_file() : drv_self_find(DRV_SELF_PROGRAM);

    if (!found) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "cannot find the program " DRV_SELF_PROGRAM);
        drv_error_set_hint(error, "install it with libdrover, or put it on the PATH");
    }
    return found;
}

GPtrArray *drv_self_command(const char *program)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = portable_folder(), *home = drv_path_parent(program);

    if (folder && drv_path_below(folder, program)) {
        g_ptr_array_add(words, drv_path_join(folder, DRV_SELF_LOADER));
        g_ptr_array_add(words, g_strdup("--library-path"));
        g_ptr_array_add(words, g_strjoin(":", home, folder, NULL));
    }
    g_ptr_array_add(words, g_strdup(program));
    return words;
}

static void add_if_there(GHashTable *files, const char *name, const char *library)
{
    g_autofree char *path = drv_path_sibling(library, name);

    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        g_hash_table_insert(files, g_strdup(name), g_steal_pointer(&path));
}

static void add_library(GHashTable *files, const char *name, const char *path)
{
    g_hash_table_insert(files, g_strdup(name), g_strdup(path));
    for (gsize i = 0; g_str_equal(name, "libc.so.6") && i < G_N_ELEMENTS(parts_of_libc); i++)
        add_if_there(files, parts_of_libc[i], path);
}

/* The loader prints "\tNAME => PATH (ADDRESS)" for each library, and a path in place of the name for itself. */
static gboolean add_libraries(GHashTable *files, const char *loader, const char *program, GError **error)
{
    g_autofree char *folder = portable_folder(), *listing = NULL, *complaint = NULL;
    const char *plain[] = {loader, "--list", program, NULL};
    const char *portable[] = {loader, "--library-path", folder, "--list", program, NULL};
    g_auto(GStrv) variables = g_environ_unsetenv(g_get_environ(), "LD_PRELOAD");
    int status = 0;

    if (!g_spawn_sync(NULL, (char **)(folder ? portable : plain), variables, 0, NULL, NULL, &listing, &complaint,
                      &status, error))
        return FALSE;
    if (status != 0)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "%s", g_strstrip(complaint));
    g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *arrow = strstr(*line, " => "), *address = g_strrstr(*line, " (0x");
        if (!arrow || !address || address < arrow)
            continue;
        *arrow = *address = '\0';
        if (!strchr(*line, '/'))
            add_library(files, g_strstrip(*line), arrow + strlen(" => "));
    }
    return TRUE;
}

GHashTable *drv_self_files(GError **error)
{
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *program = find_program(error);
    g_autofree char *loader =
        getauxval(AT_BASE) ? file_at(getauxval(AT_BASE)) : g_file_read_link("/proc/self/exe", NULL);

    if (!program)
        return NULL;
    if (!(loader ? add_libraries(files, loader, program, error)
                 : drv_fail(error, DRV_ERROR_UNSUPPORTED, "/proc is not mounted")))
        return drv_prefix_null(error, "cannot list the libraries of %s: ", program);
    g_hash_table_insert(files, g_strdup(DRV_SELF_PROGRAM), g_steal_pointer(&program));
    g_hash_table_insert(files, g_strdup(DRV_SELF_LOADER), g_steal_pointer(&loader));
    return g_steal_pointer(&files);
}

void drv_self_prepare(void)
{
    g_autofree char *folder = portable_folder();

    is_program = TRUE;
    if (!folder)
        return;
    host_environ = g_get_environ();
    prctl(PR_SET_NAME, DRV_SELF_PROGRAM);
    /* The host's settings are for its own OpenSSL, and may name modules that ours cannot load. */
    g_setenv("OPENSSL_CONF", "/dev/null", FALSE);
    for (gsize i = 0; i < G_N_ELEMENTS(authorities); i++) {
        if (access(authorities[i], R_OK) == 0)
            g_setenv("SSL_CERT_FILE", authorities[i], FALSE);
    }
}

char **drv_self_host_environ(void)
{
    return host_environ ? g_strdupv(host_environ) : g_get_environ();
}
