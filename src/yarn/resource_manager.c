#include "yarn/resource_manager.h"

#include "base/context.h"
#include "base/text.h"
#include "hadoop/rpc.h"
#include "hadoop/security/kerberos.h"
#include "storage/location/url.h"
#include "yarn/resource_manager.pb-c.h"

#define PREFIX "yarn.resourcemanager."
#define DEFAULT_PORT 8032
#define TIMEOUT (8 * DRV_SECOND)
#define MAX_HINT 400

struct DrvResourceManager {
    GPtrArray *addresses;
    DrvIdentity *identity;
    DrvRpcLogin login;
    DrvRpcClient client;
    gint32 calls;
};

static void add_address(DrvResourceManager *self, DrvConf *conf, const char *suffix)
{
    const char *address =
        drv_conf_getf(conf, PREFIX "address%s", suffix) ?: drv_conf_getf(conf, PREFIX "hostname%s", suffix);

    /* The default address refers to the hostname's key, and stays unexpanded if that is not set. */
    if (address && !strstr(address, "${"))
        g_ptr_array_add(self->addresses, g_strdup(address));
}

DrvResourceManager *drv_resource_manager_new(DrvConf *conf, GError **error)
{
    DrvResourceManager *self = g_new0(DrvResourceManager, 1);
    gboolean has_several = drv_conf_get_boolean(conf, PREFIX "ha.enabled", FALSE);
    g_auto(GStrv) ids = g_strsplit(has_several ? drv_conf_get(conf, PREFIX "ha.rm-ids") ?: "" : "", ",", -1);

    self->addresses = g_ptr_array_new_with_free_func(g_free);
    for (char **id = ids; *id; id++) {
        g_autofree char *suffix = g_strconcat(".", g_strstrip(*id), NULL);
        add_address(self, conf, suffix);
    }
    if (!has_several)
        add_address(self, conf, "");
    self->identity = drv_identity_new(conf, error);
    if (!self->identity || !drv_random_bytes(self->client.id, sizeof self->client.id, error) ||
        (self->identity->uses_kerberos &&
         !drv_rpc_login_init(&self->login, self->identity, PREFIX "principal", conf, error))) {
        drv_resource_manager_free(self);
        return NULL;
    }
    self->client.protocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
    self->client.user = drv_hadoop_user();
    self->client.proxy_user = self->identity->proxy_user;
    self->client.login = self->identity->uses_kerberos ? &self->login : NULL;
    return self;
}

void drv_resource_manager_free(DrvResourceManager *self)
{
    drv_rpc_login_clear(&self->login);
    g_clear_pointer(&self->identity, drv_identity_free);
    g_ptr_array_unref(self->addresses);
    g_free(self);
}

char *drv_resource_manager_principal(const DrvResourceManager *self)
{
    g_autofree char *host =
        self->addresses->len ? drv_url_split_host(self->addresses->pdata[0], &(guint16){0}, NULL) : NULL;

    return self->login.principal ? drv_kerberos_server(self->login.principal, host ?: g_get_host_name()) : NULL;
}

static gpointer call_one(DrvResourceManager *self, const char *address, const DrvRpcCall *call, GError **error)
{
    g_auto(DrvRemoteException) exception = {0};
    guint16 port = DEFAULT_PORT;
    g_autofree char *host = drv_url_split_host(address, &port, error);
    DrvSocket *socket = host ? drv_socket_connect(host, port, TIMEOUT, TIMEOUT, error) : NULL;
    g_autoptr(DrvRpc) rpc = socket ? drv_rpc_new(socket, host, &self->client, error) : NULL;
    gpointer reply = rpc ? drv_rpc_call(rpc, call, &exception, error) : NULL;

    if (exception.class_name)
        drv_error_set(
            error, g_str_has_suffix(exception.class_name, "StandbyException") ? DRV_ERROR_TRANSIENT : DRV_ERROR_FAILED,
            "%.*s", (int)strcspn(exception.text ?: "", "\n"), exception.text ?: "");
    return reply;
}

static gpointer ask(DrvResourceManager *self, const char *method, const void *request,
                    const ProtobufCMessageDescriptor *type, GError **error)
{
    g_autoptr(GError) local = NULL;

    if (self->addresses->len == 0)
        return drv_fail_null(error, DRV_ERROR_UNSUPPORTED, "the configuration names no ResourceManager");
    for (guint i = 0; i < self->addresses->len; i++) {
        const DrvRpcCall call = {method, request, type, .id = self->calls++, .timeout = TIMEOUT};
        g_clear_error(&local);
        gpointer reply = call_one(self, self->addresses->pdata[0], &call, &local);
        if (reply)
            return reply;
        if (!drv_error_is(local, DRV_ERROR_TRANSIENT))
            return drv_propagate_null(error, &local);
        /* The one that answers stays first, for the next call. */
        g_ptr_array_add(self->addresses, g_ptr_array_steal_index(self->addresses, 0));
    }
    drv_error_set(error, DRV_ERROR_UNREACHABLE, "no active ResourceManager answers: %s", local->message);
    return drv_hint_null(error, "check that YARN runs, and " PREFIX "address in yarn-site.xml");
}

static Yarn__GetQueueInfoResponse *ask_queue(DrvResourceManager *self, const char *name, gboolean with_all_below,
                                             GError **error)
{
    Yarn__GetQueueInfoRequest call = {DRV_MESSAGE(yarn__get_queue_info_request), .queue_name = (char *)name};
    call.include_child_queues = call.recursive = with_all_below;
    return ask(self, "getQueueInfo", &call, &yarn__get_queue_info_response__descriptor, error);
}

static void name_leaves(const Yarn__QueueInfo *queue, GString *names)
{
    if (queue->n_child_queues == 0 && queue->queue_name && names->len < MAX_HINT)
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", queue->queue_name);
    for (gsize i = 0; i < queue->n_child_queues; i++)
        name_leaves(queue->child_queues[i], names);
}

gboolean drv_resource_manager_check_queue(DrvResourceManager *self, const char *queue, GError **error)
{
    DRV_AUTO_MESSAGE Yarn__GetQueueInfoResponse *reply = ask_queue(self, queue, FALSE, error);

    /* An unknown queue is no exception, but a reply without one. */
    if (!reply || reply->queue_info)
        return reply != NULL;
    DRV_AUTO_MESSAGE Yarn__GetQueueInfoResponse *root = ask_queue(self, "root", TRUE, NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    if (root && root->queue_info)
        name_leaves(root->queue_info, names);
    drv_error_set(error, DRV_ERROR_NOT_FOUND, "YARN has no queue \"%s\"", queue);
    return drv_hint(error, "its queues include %s; if it makes them on demand, add -D drover.yarn.check.queue=false",
                    names->str);
}

gboolean drv_resource_manager_kill(DrvResourceManager *self, const char *tag, GError **error)
{
    gint32 unfinished[] = {1, 2, 3, 4, 5}; /* from NEW to RUNNING */
    Yarn__KillApplicationRequest kill = YARN__KILL_APPLICATION_REQUEST__INIT;
    Yarn__GetApplicationsRequest list = {DRV_MESSAGE(yarn__get_applications_request), .application_states = unfinished,
                                         .n_application_states = G_N_ELEMENTS(unfinished),
                                         .application_tags = (char **)&tag, .n_application_tags = 1};

    DRV_AUTO_MESSAGE Yarn__GetApplicationsResponse *found =
        ask(self, "getApplications", &list, &yarn__get_applications_response__descriptor, error);
    for (gsize i = 0; found && i < found->n_applications; i++) {
        const Yarn__ApplicationReport *application = found->applications[i];
        gboolean is_ours = FALSE; /* a server that ignores the filter must not have us kill everything */
        for (gsize j = 0; j < application->n_application_tags; j++)
            is_ours |= g_str_equal(application->application_tags[j], tag);
        if (!is_ours || !application->application_id)
            continue;
        kill.application_id = application->application_id;
        DRV_AUTO_MESSAGE Yarn__KillApplicationResponse *reply =
            ask(self, "forceKillApplication", &kill, &yarn__kill_application_response__descriptor, error);
        if (!reply)
            return FALSE;
    }
    return found != NULL;
}
