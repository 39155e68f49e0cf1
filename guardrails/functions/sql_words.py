"""The words that decide whether SQL is read-only."""

# Statements that sqlglot reads as an expression.
STATEMENTS = frozenset(
    """abort attach checkpoint close cluster deallocate detach discard do end exec execute flush handler listen lock
    notify reindex release reset savepoint shutdown start table unlisten unlock vacuum""".split()
)
WRITING = frozenset("delete update drop into alter create grant revoke nextval updlock xlock tablockx table :=".split())
WRITING_IN_SQL_SERVER = WRITING | frozenset(
    """backup begin checkpoint commit dbcc deny exec execute kill merge reconfigure restore revert rollback setuser
    shutdown use waitfor""".split()
)
# No statement can start after these.
BEFORE_NAMES = frozenset(", select from join where and or".split())
READ_ONLY_PRAGMAS = frozenset(
    """collation_list compile_options database_list foreign_key_check foreign_key_list freelist_count function_list
    index_info index_list index_xinfo integrity_check page_count quick_check table_info
    table_list table_xinfo""".split()
)
# These report a setting if they are given no value.
SETTING_PRAGMAS = frozenset(
    """application_id auto_vacuum automatic_index busy_timeout cache_size data_version database_size defer_foreign_keys
    encoding foreign_keys journal_mode journal_size_limit locking_mode max_page_count mmap_size module_list page_size
    pragma_list query_only recursive_triggers schema_version secure_delete show_tables synchronous temp_store
    user_version version wal_autocheckpoint""".split()
)
