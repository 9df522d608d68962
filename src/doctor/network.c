/* The checks of names and connections. */
#include "doctor/doctor.h"

#include "base/parallel.h"
#include "base/socket.h"
#include "storage/location/url.h"

#define CONNECT_TIMEOUT (5 * DRV_SECOND)
#define THREADS 32
#define NAMED 3 /* how many failures a message names */

typedef gboolean (*Try)(const char *host, guint16 port, GError **error);

typedef struct {
    char **addresses;
    GError **errors;
    Try try;
} Attempts;

static gboolean try_connecting(const char *host, guint16 port, GError **error)
{
    g_autoptr(DrvSocket) socket = drv_socket_connect(host, port, CONNECT_TIMEOUT, 0, error);

    return socket != NULL;
}

static gboolean try_resolving(const char *host, G_GNUC_UNUSED guint16 port, GError **error)
{
    g_autofree char *numeric = drv_socket_resolve(host);

    return g_hostname_is_ip_address(numeric) || drv_fail(error, DRV_ERROR_FAILED, "cannot find the host %s", host);
}

/* One that fails must not end the others. */
static gboolean try_one(guint index, gpointer data, GError **error)
{
    const Attempts *self = data;
    guint16 port = 0;
    g_autofree char *host = drv_url_split_host(self->addresses[index], &port, &self->errors[index]);

    if (host)
        self->try(host, port, &self->errors[index]);
    return drv_proceed(error);
}

/* How many failed. `causes` gets the first few. */
static guint try_all(char **addresses, Try try, GString *causes)
{
    guint count = g_strv_length(addresses), failures = 0;
    g_autofree GError **errors = g_new0(GError *, count);

    drv_parallel_for(THREADS, count, try_one, &(Attempts){addresses, errors, try}, NULL, NULL);
    for (guint i = 0; i < count; i++) {
        if (errors[i] && failures++ < NAMED)
            g_string_append_printf(causes, "%s%s", causes->len ? "; " : "", errors[i]->message);
        g_clear_error(&errors[i]);
    }
    if (failures > NAMED)
        g_string_append_printf(causes, "; and %u more", failures - NAMED);
    return failures;
}

static gboolean judge(DrvDoctor *self, const char *check, char **addresses, Try try, const char *what, const char *cure)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    guint count = g_strv_length(addresses), failures = try_all(addresses, try, causes);
    g_autofree char *all = count <= NAMED ? g_strjoinv(", ", addresses) : g_strdup_printf("all %u %s", count, what);

    if (failures == count || !drv_proceed(NULL)) {
        drv_error_set(&error, DRV_ERROR_FAILED, count ? "%s" : "there are no %s", count ? causes->str : what);
        return drv_doctor_fail(self, check, error, cure);
    }
    return failures ? drv_doctor_warn(self, check, cure, "%u of %u %s fail: %s", failures, count, what, causes->str)
                    : drv_doctor_pass(self, check, "%s", all);
}

gboolean drv_doctor_reach(DrvDoctor *self, const char *check, char **addresses, const char *what, const char *cure)
{
    return judge(self, check, addresses, try_connecting, what, cure);
}

gboolean drv_doctor_resolve(DrvDoctor *self, char **addresses, const char *cure)
{
    return judge(self, "names", addresses, try_resolving, "names", cure);
}
