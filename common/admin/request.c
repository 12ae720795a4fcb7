/* The checks on a request that hold for every command. */
#include "common/admin/request.h"

const char *admin_request_command(const json_t *request)
{
    return json_string_value(json_object_get(request, "command"));
}

static bool check(const json_t *request, struct error *err)
{
    if (!json_is_object(request))
        return error_set(err, "the request is not a JSON object");
    const json_t *version = json_object_get(request, "version");
    if (!json_is_integer(version))
        return error_set(err, "the request has no \"version\" number");
    if (json_integer_value(version) != ADMIN_VERSION)
        return error_set(err, "the request has version %lld, and this daemon takes version %d",
                         json_integer_value(version), ADMIN_VERSION);
    if (!admin_request_command(request))
        return error_set(err, "the request has no \"command\" string");
    return true;
}

json_t *admin_request_parse(const uint8_t *line, size_t len, struct error *err)
{
    if (len > ADMIN_REQUEST_MAX) {
        error_format(err, "the request is longer than %zu bytes", ADMIN_REQUEST_MAX);
        return NULL;
    }
    json_error_t failure;
    json_t *request =
        json_loadb(len ? (const char *)line : "", len, JSON_REJECT_DUPLICATES, &failure);
    if (!request) {
        error_format(err, "the request is not JSON: at byte %d, %s", failure.position,
                     failure.text);
        return NULL;
    }
    if (check(request, err))
        return request;
    json_decref(request);
    return NULL;
}
