/* Requests to the admin socket. Each gives a command or a cause, and either can be sent back as
 * JSON. */
#include "common/admin/report.h"
#include "common/admin/request.h"
#include "tests/fuzz/fuzz.h"

void fuzz_start(void)
{
    static const char *const seeds[] = {
        "{\"version\":1,\"command\":\"status\"}",
        "{\"version\":1,\"command\":\"roster load\",\"roster\":\"AAEC\"}",
        "{\"version\":2.0,\"command\":[\"\\u00e9\\u0000\",null,true,{}]}",
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++)
        fuzz_seed(seeds[i], strlen(seeds[i]));
}

void fuzz_input(const uint8_t *bytes, size_t len)
{
    struct error err = {""};
    json_t *request = admin_request_parse(bytes, len, &err);
    if (request) {
        fuzz_require(json_integer_value(json_object_get(request, "version")) == ADMIN_VERSION);
        fuzz_require(admin_request_command(request));
    } else {
        fuzz_require(err.text[0]);
    }
    json_t *text = report_text(request ? admin_request_command(request) : err.text);
    fuzz_require(json_is_string(text));
    json_decref(text);
    json_decref(request);
}
