eval_store = declare_dependency(
  link_with: static_library('eval_store', 'store.c', dependencies: promql_dep),
  dependencies: promql_dep)

# tests/system/language/test_evaluator_*.py run these two.
executable('eval_run_scripts', 'run_scripts.c', dependencies: eval_store)
executable('eval_driver', 'driver.c', dependencies: [eval_store, proto_dep])

test('eval_source', executable('eval_source_test', 'source_test.c',
                               dependencies: [eval_store, cmocka]))
test('eval_selector', executable('eval_selector_test', 'selector_test.c',
                                 dependencies: [eval_store, cmocka]))
