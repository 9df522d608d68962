#include "hive/client/metastore.h"

#include "base/context.h"
#include "hadoop/rpc.h"
#include "hive/client/catalog.h"
#include "hive/client/glue/glue.h"
#include "hive/client/recording.h"
#include "hive/client/transport.h"
#include "storage/location/url.h"
#include "base/tls.h"
#include "storage/location/tls_store.h"

#define SCHEME "thrift://"
#define DEFAULT_PORT 9083
#define CONNECT_TIMEOUT (20 * DRV_SECOND)
#define CALL_TIMEOUT (600 * DRV_SECOND) /* that of Hive's own client */
#define SIGN_IN_TIMEOUT (60 * DRV_SECOND)
#define MODE_KEY "hive.metastore.client.thrift.transport.mode"
#define LOGIN_KEY "hive.metastore.client.auth.mode"
#define TLS_HINT "check hive.metastore.use.SSL and hive.metastore.truststore.path, and use the certificate's host name"
#define PROTECTION_KEY "hadoop.rpc.protection"

struct DrvMetastore {
    GStrv uris;
    guint current;
    const DrvIdentity *identity;
    char *principal; /* NULL without Kerberos */
    DrvQop accepted;
    gboolean has_tls;
    DrvPemFile *authorities; /* NULL: the system's */
    char *http_path;         /* NULL: Thrift on a bare socket */
    char *catalog;           /* as the configuration names it, or NULL */
    char *default_catalog;   /* the server's; NULL until it is needed */
    DrvThriftTransport *transport;
    DrvGlue *glue;           /* in place of all that; or NULL */
    DrvRecording *recording; /* likewise; borrowed */
    GHashTable *settings;    /* that the server has told; NULL until the first */
};

static char *split_uri(const char *uri, guint16 *port, GError **error)
{
    if (g_ascii_strncasecmp(uri, SCHEME, strlen(SCHEME)) != 0 || strchr(uri, '@'))
        return drv_fail_null(error, DRV_ERROR_USAGE, "a metastore's address has the form thrift://HOST:PORT");
    g_autofree char *authority = g_strndup(uri + strlen(SCHEME), strcspn(uri + strlen(SCHEME), "/"));
    *port = DEFAULT_PORT;
    return drv_url_split_host(authority, port, error);
}

DrvMetastore *drv_metastore_new(const char *uris, GError **error)
{
    g_autoptr(DrvMetastore) self = g_new0(DrvMetastore, 1);
    guint16 port = 0;

    self->uris = g_strsplit(*uris ? uris : " ", ",", 0);
    if (drv_glue_is_address(uris)) {
        self->glue = drv_glue_new(uris, error);
        return self->glue ? g_steal_pointer(&self) : NULL;
    }
    for (char **uri = self->uris; *uri; uri++) {
        g_autofree char *host = split_uri(g_strstrip(*uri), &port, error);
        if (!host)
            return NULL;
    }
    return g_steal_pointer(&self);
}

DrvMetastore *drv_metastore_new_recorded(const char *name, DrvRecording *recording)
{
    return DRV_NEW(DrvMetastore, .uris = g_strdupv((char *[]){(char *)name, NULL}), .recording = recording);
}

/* From Hive 3 on, a key has a second name without "hive.", which wins. */
static const char *name_in(DrvConf *conf, const char *key)
{
    return drv_conf_get(conf, key + strlen("hive.")) ? key + strlen("hive.") : key;
}

static gboolean configure_transport(DrvMetastore *self, DrvConf *conf, GError **error)
{
    const char *mode = drv_conf_get(conf, name_in(conf, MODE_KEY)) ?: "binary";
    const char *login = drv_conf_get(conf, name_in(conf, LOGIN_KEY)) ?: "";
    const char *path = drv_conf_get(conf, name_in(conf, "hive.metastore.server.thrift.http.path")) ?: "metastore";

    if (g_ascii_strcasecmp(login, "jwt") == 0 || g_ascii_strcasecmp(login, "plain") == 0)
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, LOGIN_KEY "=%s is not supported", login);
    if (g_ascii_strcasecmp(mode, "http") == 0)
        self->http_path = g_uri_escape_string(path + strspn(path, "/"), "/", FALSE);
    else if (g_ascii_strcasecmp(mode, "binary") != 0)
        return drv_fail(error, DRV_ERROR_USAGE, MODE_KEY " is %s, not binary or http", mode);
    self->has_tls = drv_conf_get_boolean(conf, name_in(conf, "hive.metastore.use.SSL"), FALSE);
    if (!self->has_tls)
        return TRUE;
    return drv_tls_store_load(&self->authorities, conf, name_in(conf, "hive.metastore.truststore.path"),
                              name_in(conf, "hive.metastore.truststore.password"), error);
}

gboolean drv_metastore_configure(DrvMetastore *self, DrvConf *conf, const DrvIdentity *identity, GError **error)
{
    const char *catalog = drv_conf_get(conf, name_in(conf, "hive." DRV_CATALOG_KEY));

    if (self->glue)
        return drv_glue_configure(self->glue, conf, error);
    self->catalog = catalog ? g_ascii_strdown(catalog, -1) : NULL;
    if (!configure_transport(self, conf, error))
        return FALSE;
    if (!drv_conf_get_boolean(conf, name_in(conf, "hive.metastore.sasl.enabled"), FALSE))
        return drv_conf_check(conf, error);
    if (self->http_path) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "a metastore has no Kerberos over HTTP");
        return drv_hint(error, "if that is as it should be, set hive.metastore.sasl.enabled=false");
    }
    self->identity = identity;
    self->principal = g_strdup(drv_conf_get(conf, name_in(conf, "hive.metastore.kerberos.principal")));
    if (!self->principal)
        return drv_fail(error, DRV_ERROR_FAILED, "hive.metastore.sasl.enabled needs hive.metastore.kerberos.principal");
    if (!drv_qop_read(conf, PROTECTION_KEY, &self->accepted, error))
        return FALSE;
    self->accepted = self->accepted ?: DRV_QOP_ANY;
    return TRUE;
}

DrvMetastore *drv_metastore_dup(const DrvMetastore *self)
{
    return DRV_NEW(DrvMetastore, .uris = g_strdupv(self->uris), .current = self->current, .identity = self->identity,
                   .principal = g_strdup(self->principal), .accepted = self->accepted, .has_tls = self->has_tls,
                   .authorities = drv_pem_file_ref(self->authorities), .http_path = g_strdup(self->http_path),
                   .catalog = g_strdup(self->catalog), .glue = drv_glue_ref(self->glue), .recording = self->recording);
}

void drv_metastore_free(DrvMetastore *self)
{
    g_clear_pointer(&self->transport, drv_transport_free);
    g_clear_pointer(&self->glue, drv_glue_unref);
    g_clear_pointer(&self->settings, g_hash_table_unref);
    g_strfreev(self->uris);
    g_free(self->principal);
    drv_pem_file_unref(self->authorities);
    g_free(self->http_path);
    g_free(self->catalog);
    g_free(self->default_catalog);
    g_free(self);
}

const char *drv_metastore_uri(const DrvMetastore *self)
{
    return self->uris[self->current];
}

gboolean drv_metastore_is_glue(const DrvMetastore *self)
{
    return self && self->glue;
}

static DrvThriftTransport *sign_in(const DrvMetastore *self, DrvSocket *socket, const char *host, GError **error)
{
    g_autoptr(DrvThriftTransport) transport = drv_transport_new(socket);
    g_autofree char *principal = drv_kerberos_server(self->principal, host);

    drv_socket_set_timeout(socket, SIGN_IN_TIMEOUT);
    if (drv_transport_sign_in_kerberos(transport, self->identity, principal, self->accepted, PROTECTION_KEY, error)) {
        drv_socket_set_timeout(socket, CALL_TIMEOUT);
        return g_steal_pointer(&transport);
    }
    if (error && !drv_error_hint(*error))
        drv_error_set_hint(
            error,
            "check the clock, and this side's hive.metastore.sasl.enabled and hive.metastore.kerberos.principal");
    return NULL;
}

static DrvThriftTransport *open_http(const DrvMetastore *self, const char *host, guint16 port)
{
    g_autofree char *address = drv_socket_address(host, port);
    g_autofree char *url = g_strdup_printf("%s://%s/%s", self->has_tls ? "https" : "http", address, self->http_path);
    DrvThriftTransport *transport = drv_transport_new_http(url, drv_pem_file_path(self->authorities), CALL_TIMEOUT);

    drv_transport_send_name(transport, drv_hadoop_user());
    return transport;
}

static DrvSocket *open_socket(const DrvMetastore *self, const char *host, guint16 port, GError **error)
{
    g_autoptr(DrvSocket) socket = drv_socket_connect(host, port, CONNECT_TIMEOUT, SIGN_IN_TIMEOUT, error);
    const DrvTlsSettings tls = {.authorities = drv_pem_file_path(self->authorities)};

    if (!socket)
        return NULL;
    if (self->has_tls && !drv_tls_start(socket, host, &tls, error))
        return drv_hint_null(error, TLS_HINT);
    drv_socket_set_timeout(socket, CALL_TIMEOUT);
    return g_steal_pointer(&socket);
}

/* The first call without Kerberos, which also shows whether a metastore is there. Takes `opened`. */
static DrvThriftTransport *name_user(DrvThriftTransport *opened, GError **error)
{
    g_autoptr(DrvThriftTransport) transport = opened;
    g_autoptr(DrvThrift) reply =
        drv_transport_call(transport, "set_ugi",
                           drv_thrift_pack("1s 2o", drv_hadoop_user(), drv_thrift_new_list(DRV_THRIFT_STRING)), error);

    if (reply)
        return g_steal_pointer(&transport);
    if (error && !drv_error_is(*error, DRV_ERROR_TRANSIENT) && !drv_error_is(*error, DRV_ERROR_CANCELLED))
        drv_error_recode(error, DRV_ERROR_FAILED);
    g_prefix_error(error, "it does not answer as a metastore: ");
    if (error && strstr((*error)->message, "certificate"))
        drv_error_set_hint(error, TLS_HINT);
    else
        drv_error_set_hint(
            error, "check the port (often 9083), hive.metastore.sasl.enabled, hive.metastore.use.SSL and " MODE_KEY
                   "; framed or compact Thrift is not supported");
    return NULL;
}

static DrvThriftTransport *connect_one(const DrvMetastore *self, GError **error)
{
    guint16 port = 0;
    g_autofree char *host = split_uri(drv_metastore_uri(self), &port, error);

    if (self->http_path)
        return name_user(open_http(self, host, port), error);
    DrvSocket *socket = open_socket(self, host, port, error);
    if (!socket)
        return NULL;
    return self->principal ? sign_in(self, socket, host, error) : name_user(drv_transport_new(socket), error);
}

static gboolean connect_any(DrvMetastore *self, GError **error)
{
    guint count = g_strv_length(self->uris);

    if (self->transport && drv_transport_is_broken(self->transport))
        g_clear_pointer(&self->transport, drv_transport_free);
    for (guint tries = 1; !self->transport; tries++) {
        self->transport = connect_one(self, tries == count ? error : NULL);
        if (!self->transport && tries == count)
            return drv_prefix(error, "cannot reach the metastore %s: ", drv_metastore_uri(self));
        if (!self->transport)
            self->current = (self->current + 1) % count;
    }
    return TRUE;
}

const char *drv_metastore_catalog(DrvMetastore *self, gboolean *is_default, GError **error)
{
    if (!self->default_catalog) {
        g_autofree char *value = drv_metastore_setting(self, DRV_CATALOG_KEY, NULL);
        /* Hive 1 and 2 have no catalogs, and refuse to tell any key that does not start with "hive". */
        if (!value && !connect_any(self, error))
            return NULL;
        self->default_catalog = g_ascii_strdown(value && *value ? value : DRV_HIVE_CATALOG, -1);
    }
    if (is_default)
        *is_default = !self->catalog || g_str_equal(self->catalog, self->default_catalog);
    return self->catalog ?: self->default_catalog;
}

static gboolean address_catalog(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error)
{
    gboolean is_default = TRUE;

    if (!self->catalog || g_str_equal(method, "get_config_value"))
        return TRUE;
    if (!drv_metastore_catalog(self, &is_default, error))
        return FALSE;
    if (!is_default)
        drv_catalog_address(self->catalog, method, arguments);
    return TRUE;
}

/* `missing` is the field in which this method throws NoSuchObjectException, if that matters. */
static DrvThrift *call(DrvMetastore *self, const char *method, DrvThrift *arguments, int missing, GError **error)
{
    if (self->glue) {
        g_autoptr(DrvThrift) owned = arguments;
        return drv_glue_answer(self->glue, method, owned, error);
    }
    if (self->recording) {
        g_autoptr(DrvThrift) owned = arguments;
        DrvThrift *result = drv_recording_answer(self->recording, method, owned, error);
        return result ? drv_thrift_pack("0o", result) : drv_prefix_null(error, "%s: ", drv_metastore_uri(self));
    }
    if (!address_catalog(self, method, arguments, error) || !connect_any(self, error)) {
        drv_thrift_free(arguments);
        return NULL;
    }
    g_autoptr(DrvThrift) reply = drv_transport_call(self->transport, method, arguments, error);
    const DrvThrift *thrown = drv_thrift_at(reply, 0);
    if (reply && (!thrown || thrown->id == 0))
        return g_steal_pointer(&reply);
    if (thrown) {
        g_autofree char *message = drv_transport_brief(drv_thrift_get_text(thrown, 1) ?: "no reason given");
        drv_error_set(error, thrown->id == missing ? DRV_ERROR_NOT_FOUND : DRV_ERROR_FAILED, "%s", message);
    }
    return drv_prefix_null(error, "%s failed on %s: ", method, drv_metastore_uri(self));
}

DrvThrift *drv_metastore_get(DrvMetastore *self, const char *method, DrvThrift *arguments, int missing, GError **error)
{
    g_autoptr(DrvThrift) reply = call(self, method, arguments, missing, error);

    if (reply && !drv_thrift_get(reply, 0))
        drv_error_set(error, DRV_ERROR_MALFORMED, "%s gave no result on %s", method, drv_metastore_uri(self));
    return drv_thrift_take(reply, 0);
}

DrvThrift *drv_metastore_call(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error)
{
    return drv_metastore_get(self, method, arguments, 0, error);
}

gboolean drv_metastore_call_void(DrvMetastore *self, const char *method, DrvThrift *arguments, GError **error)
{
    g_autoptr(DrvThrift) reply = call(self, method, arguments, 0, error);

    return reply != NULL;
}

char *drv_metastore_setting(DrvMetastore *self, const char *key, GError **error)
{
    self->settings = self->settings ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!g_hash_table_contains(self->settings, key)) {
        g_autoptr(DrvThrift) value =
            drv_metastore_call(self, "get_config_value", drv_thrift_pack("1s 2s", key, ""), error);
        if (!value)
            return NULL;
        g_hash_table_insert(self->settings, g_strdup(key), g_strstrip(g_strdup(drv_thrift_text(value) ?: "")));
    }
    return g_strdup(g_hash_table_lookup(self->settings, key));
}
