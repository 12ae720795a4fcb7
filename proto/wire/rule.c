#include "proto/wire/rule.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define SPACES " \t"
#define ICMPV6 58
#define DSCP_MAX 63

enum part { PART_ACTION, PART_PROTOCOL, PART_PREFIX, PART_PORT, PART_DSCP, PARTS };

static const char *const part_names[] = {"action", "protocol", "prefix", "port", "dscp"};

static const struct keyword {
    const char *word;
    enum part part;
    uint8_t value;
} keywords[] = {
    {"allow", PART_ACTION, RULE_ALLOW},
    {"deny", PART_ACTION, RULE_DENY},
    {"tcp", PART_PROTOCOL, RULE_TCP},
    {"udp", PART_PROTOCOL, RULE_UDP},
    {"icmp", PART_PROTOCOL, RULE_ICMP},
    {"any", PART_PREFIX, 0},
    {"port", PART_PORT, 0},
    {"dscp", PART_DSCP, 0},
};

static const char *word_for(enum part part, uint8_t value)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (keywords[i].part == part && keywords[i].value == value)
            return keywords[i].word;
    return NULL;
}

static const struct keyword *find_keyword(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (strcasecmp(word, keywords[i].word) == 0)
            return &keywords[i];
    return NULL;
}

/* Negative if it is missing, no number, or above `most`. */
static long number_of(const char *text, long most)
{
    if (!text || !text[0] || text[strspn(text, "0123456789")])
        return -1;
    long value = strtol(text, NULL, 10);
    return value <= most ? value : -1;
}

static bool parse_ports(struct rule *rule, char *range, struct error *err)
{
    long first = number_of(strsep(&range, "-"), UINT16_MAX);
    long last = range ? number_of(range, UINT16_MAX) : first;
    if (first < 1 || last < first)
        return error_set(err, "port needs a number from 1 to 65535, or a range, as 6000-6063");
    rule->first_port = (uint16_t)first;
    rule->last_port = (uint16_t)last;
    return true;
}

static bool parse_dscp(struct rule *rule, const char *text, struct error *err)
{
    long dscp = number_of(text, DSCP_MAX);
    if (dscp < 0)
        return error_set(err, "dscp needs a number from 0 to %d", DSCP_MAX);
    rule->by_dscp = true;
    rule->dscp = (uint8_t)dscp;
    return true;
}

static bool parse_part(struct rule *rule, const char *word, char **rest, bool seen[PARTS],
                       struct error *err)
{
    const struct keyword *keyword = find_keyword(word);
    if (!keyword && !strpbrk(word, ".:"))
        return error_set(err, "%s is none of: tcp, udp, icmp, any, port N, dscp N, a prefix", word);
    enum part part = keyword ? keyword->part : PART_PREFIX;
    if (seen[part])
        return error_set(err, "it has a second %s; put a comma between rules", part_names[part]);
    seen[part] = true;
    if (!keyword)
        return prefix_parse(&rule->prefix, word, err);
    if (part == PART_PORT)
        return parse_ports(rule, strtok_r(NULL, SPACES, rest), err);
    if (part == PART_DSCP)
        return parse_dscp(rule, strtok_r(NULL, SPACES, rest), err);
    if (part == PART_ACTION)
        rule->action = keyword->value;
    if (part == PART_PROTOCOL)
        rule->protocol = keyword->value;
    return true;
}

static bool parse_words(struct rule *rule, char *rest, bool actions, struct error *err)
{
    bool seen[PARTS] = {0};
    for (const char *word; (word = strtok_r(rest, SPACES, &rest));)
        if (!parse_part(rule, word, &rest, seen, err))
            return false;
    if (actions != seen[PART_ACTION])
        return error_set(err, actions ? "it needs allow or deny" : "it may not have allow or deny");
    if (!seen[PART_PROTOCOL] && !seen[PART_PREFIX] && !seen[PART_PORT] && !seen[PART_DSCP])
        return error_set(err, "it needs a protocol, a prefix, a port, or the word any");
    if (rule->protocol == RULE_ICMP && seen[PART_PORT])
        return error_set(err, "icmp has no ports");
    return true;
}

static bool parse_span(struct rule *rule, const char *text, size_t len, bool actions,
                       struct error *err)
{
    char shown[2 * RULE_TEXT_SIZE] = {0}, words[sizeof shown];
    memcpy(shown, text, MIN(len, sizeof shown - 1));
    for (char *tab; (tab = strchr(shown, '\t'));)
        *tab = ' ';
    text_copy_plain(words, sizeof words, shown);
    memcpy(shown, words, strlen(words) + 1);
    struct rule parsed = {0};
    if (len >= sizeof shown)
        return error_set(err, "a rule is too long; put a comma between rules");
    if (!parse_words(&parsed, words, actions, err))
        return error_prefix(err, "bad rule \"%s\"", shown);
    *rule = parsed;
    return true;
}

const char *rule_format(char out[RULE_TEXT_SIZE], const struct rule *rule)
{
    const char *action = word_for(PART_ACTION, rule->action);
    const char *protocol = word_for(PART_PROTOCOL, rule->protocol);
    char prefix[PREFIX_TEXT_SIZE] = "any", ports[20] = "", dscp[12] = "";
    if (rule->prefix.address.ip_len)
        prefix_format(prefix, &rule->prefix);
    if (rule->first_port != rule->last_port)
        snprintf(ports, sizeof ports, " port %u-%u", rule->first_port, rule->last_port);
    else if (rule->first_port)
        snprintf(ports, sizeof ports, " port %u", rule->first_port);
    if (rule->by_dscp)
        snprintf(dscp, sizeof dscp, " dscp %u", rule->dscp);
    if (snprintf(out, RULE_TEXT_SIZE, "%s%s%s%s%s%s%s", action ? action : "", action ? " " : "",
                 protocol ? protocol : "", protocol ? " " : "", prefix, ports, dscp) < 0)
        out[0] = '\0';
    return out;
}

bool rule_matches(const struct rule *rule, const struct rule_target *target)
{
    uint8_t protocol = target->protocol == ICMPV6 ? RULE_ICMP : target->protocol;
    if (rule->protocol != RULE_ANY && rule->protocol != protocol)
        return false;
    if (rule->first_port && ((protocol != RULE_TCP && protocol != RULE_UDP) ||
                             target->port < rule->first_port || target->port > rule->last_port))
        return false;
    if (rule->by_dscp && rule->dscp != target->dscp)
        return false;
    return !rule->prefix.address.ip_len ||
           prefix_contains(&rule->prefix, target->ip, target->ip_len);
}

bool rules_parse(struct rule_list *list, const char *text, bool actions, struct error *err)
{
    struct rule_list parsed = {0};
    while (*(text += strspn(text, SPACES ","))) {
        size_t len = strcspn(text, ",");
        if (parsed.count == RULES_MAX)
            return error_set(err, "more than %d rules", RULES_MAX);
        if (!parse_span(&parsed.rules[parsed.count++], text, len, actions, err))
            return false;
        text += len;
    }
    *list = parsed;
    return true;
}

const char *rules_format(char out[RULES_MAX * RULE_TEXT_SIZE], const struct rule_list *list)
{
    char *at = out;
    *at = '\0';
    for (size_t i = 0; i < list->count; i++) {
        if (i)
            at = stpcpy(at, ", ");
        at += strlen(rule_format(at, &list->rules[i]));
    }
    return out;
}

const struct rule *rules_find(const struct rule_list *list, const struct rule_target *target)
{
    for (size_t i = 0; i < list->count; i++)
        if (rule_matches(&list->rules[i], target))
            return &list->rules[i];
    return NULL;
}

bool rules_let_out(const struct rule_list *list, const struct rule_target *target, unsigned guarded)
{
    for (const struct rule *rule = list->rules; rule < list->rules + list->count; rule++)
        if (rule_matches(rule, target) &&
            (rule->action == RULE_DENY || rule->prefix.length >= guarded))
            return rule->action == RULE_ALLOW;
    return !guarded;
}
