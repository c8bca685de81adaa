# These cases need 10 GB of memory, so they run only on request: ./dev test -C large -R large
add_test(NAME large CONFIGURATIONS large
         COMMAND retape_tests "--source-file=*tests/large/*" --no-skip)
set_tests_properties(large PROPERTIES RUN_SERIAL ON FAIL_REGULAR_EXPRESSION "test cases: +0 ")
