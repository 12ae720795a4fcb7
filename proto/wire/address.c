#include "proto/wire/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

static bool parse_port(uint16_t *port, const char *text, struct error *err)
{
    size_t digits = strspn(text, "0123456789");
    unsigned value = 0;
    for (size_t i = 0; i < digits && value <= UINT16_MAX; i++)
        value = value * 10 + (unsigned)(text[i] - '0');
    if (text[digits] || value == 0 || value > UINT16_MAX)
        return error_set(err, "the port must be a number from 1 to 65535");
    *port = (uint16_t)value;
    return true;
}

static bool parse_ip(struct address *address, int family, const char *text, size_t len)
{
    char ip[INET6_ADDRSTRLEN] = {0};
    if (len >= sizeof ip)
        return false;
    memcpy(ip, text, len);
    address->ip_len = family == AF_INET ? 4 : 16;
    return inet_pton(family, ip, address->ip) == 1;
}

bool address_parse(struct address *address, const char *text, struct error *err)
{
    const char *colon = strchr(text, ':'), *bracket = strchr(text, ']');
    const char *ip = text, *ip_end = text + strlen(text), *rest = ip_end;
    int family = colon ? AF_INET6 : AF_INET;
    if (text[0] == '[' && bracket) {
        family = AF_INET6;
        ip = text + 1;
        ip_end = bracket;
        rest = bracket + 1;
    } else if (colon && !strchr(colon + 1, ':')) {
        family = AF_INET;
        ip_end = rest = colon;
    }

    char shown[ADDRESS_TEXT_SIZE];
    text_copy_plain(shown, sizeof shown, text);
    struct address parsed = {0};
    if (!parse_ip(&parsed, family, ip, (size_t)(ip_end - ip)) || (*rest && *rest != ':'))
        return error_set(err,
                         "\"%s\" is not an IP address, such as 192.0.2.1, 192.0.2.1:7100 or "
                         "[2001:db8::1]:7100",
                         shown);
    if (*rest && !parse_port(&parsed.port, rest + 1, err))
        return error_prefix(err, "bad address \"%s\"", shown);
    *address = parsed;
    return true;
}

const char *address_format(char out[ADDRESS_TEXT_SIZE], const struct address *address)
{
    char ip[INET6_ADDRSTRLEN] = "none";
    bool six = address->ip_len == 16;
    if (address->ip_len)
        inet_ntop(six ? AF_INET6 : AF_INET, address->ip, ip, sizeof ip);
    if (address->port)
        snprintf(out, ADDRESS_TEXT_SIZE, six ? "[%s]:%u" : "%s:%u", ip, address->port);
    else
        snprintf(out, ADDRESS_TEXT_SIZE, "%s", ip);
    return out;
}
