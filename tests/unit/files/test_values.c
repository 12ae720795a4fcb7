/* Addresses, and numbers with units. */
#include "common/files/quantity.h"
#include "tests/unit/files/support.h"

static void addresses_print_in_one_form(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1"},
        {"192.0.2.1:65535", "192.0.2.1:65535"},
        {"2001:DB8:0::1", "2001:db8::1"},
        {"[2001:db8::1]", "2001:db8::1"},
        {"[::]:1", "[::]:1"},
        {"[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535",
         "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address, again;
        char text[ADDRESS_TEXT_SIZE];
        memset(&again, 0xff, sizeof again);
        assert_true(address_parse(&address, cases[i][0], NULL));
        assert_string_equal(address_format(text, &address), cases[i][1]);
        assert_true(address_parse(&again, text, NULL));
        assert_memory_equal(&address, &again, sizeof address);
    }
}

static void bad_addresses_are_refused(void **state)
{
    (void)state;
    static const char *const cases[] = {
        "",
        "host:80",
        "1.2.3",
        "1.2.3.256",
        "010.0.0.1",
        "1.2.3.4:",
        "1.2.3.4:0",
        "1.2.3.4:65536",
        "1.2.3.4:4294967297",
        "1.2.3.4:+1",
        "1.2.3.4:1 ",
        ":80",
        "[1.2.3.4]:80",
        "[::1",
        "[::1]80",
        "fe80::1%eth0",
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        struct error err;
        if (address_parse(&address, cases[i], &err))
            fail_msg("\"%s\" was taken", cases[i]);
        assert_contains(err.text, cases[i]);
    }
}

static void quantities_have_exact_values(void **state)
{
    (void)state;
    static const struct {
        const struct measure *measure;
        const char *text;
        uint64_t value;
        const char *printed;
    } cases[] = {
        {&measure_count, "010", 10, "10"},
        {&measure_time, "250ms", 250000, "250ms"},
        {&measure_time, "0.25 S", 250000, "250ms"},
        {&measure_time, "600s", 600000000, "10m"},
        {&measure_time, "1.5h", 5400000000, "90m"},
        {&measure_time, "2 days", 172800000000, "2d"},
        {&measure_size, "1MB", 1000000, "1MB"},
        {&measure_size, "1048576", 1048576, "1MiB"},
        {&measure_size, "64 kib", 65536, "64KiB"},
        {&measure_size, "1001", 1001, "1001B"},
        {&measure_rate, "500Mb/s", 500000000, "500Mb/s"},
        {&measure_rate, "2.5 GBit/s", 2500000000, "2500Mb/s"},
        {&measure_rate, "1000mbps", 1000000000, "1Gb/s"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        char text[QUANTITY_TEXT_SIZE];
        assert_true(quantity_parse(&value, cases[i].measure, cases[i].text, 0, INT64_MAX, NULL));
        assert_int_equal(value, cases[i].value);
        assert_string_equal(quantity_format(text, cases[i].measure, value), cases[i].printed);
    }
}

static void doubtful_quantities_are_refused(void **state)
{
    (void)state;
    static const struct {
        const struct measure *measure;
        const char *text, *error;
    } cases[] = {
        {&measure_count, "-1", "not a whole number"},
        {&measure_count, "1.000", "not a whole number"},
        {&measure_count, "1,000", "not a whole number"},
        {&measure_count, "0x10", "not a whole number"},
        {&measure_count, "18446744073709551618", "out of range"},
        {&measure_time, "250", "not a time with its unit"},
        {&measure_time, "ms", "not a time with its unit"},
        {&measure_time, "1h30m", "not a time with its unit"},
        {&measure_time, "1.5us", "not a multiple of 1us"},
        {&measure_time, "213503983d", "out of range"},
        {&measure_rate, "500MB/s", "not a rate in bits"},
        {&measure_rate, "500", "not a rate in bits"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        struct error err;
        assert_false(quantity_parse(&value, cases[i].measure, cases[i].text, 0, INT64_MAX, &err));
        assert_contains(err.text, cases[i].error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_print_in_one_form),
        cmocka_unit_test(bad_addresses_are_refused),
        cmocka_unit_test(quantities_have_exact_values),
        cmocka_unit_test(doubtful_quantities_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
