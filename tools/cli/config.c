/* `tutti config`. */
#include "common/config/config.h"
#include "common/admin/report.h"
#include "tools/cli/output.h"

struct collector {
    struct setting_visitor visitor;
    json_t *sections;
};

static void collect(struct setting_visitor *visitor, const char *section, const char *name,
                    const char *value)
{
    json_t *sections = CONTAINER_OF(visitor, struct collector, visitor)->sections;
    if (!json_object_get(sections, section))
        json_object_set_new(sections, section, json_object());
    json_t *text = json_string(value); /* NULL for a path that is not UTF-8 */
    json_object_set_new(json_object_get(sections, section), name, text ? text : report_text(value));
}

bool run_config_check(const struct invocation *call, struct error *err)
{
    struct config config;
    if (!config_load(&config, call->operands[0], err))
        return false;
    if (!call->options[OPTION_JSON]) {
        config_print(&config, stdout);
        return true;
    }
    struct collector collector = {{collect}, json_object()};
    config_visit(&config, &collector.visitor);
    return output_result(call, collector.sections);
}
