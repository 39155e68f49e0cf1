"""The words that decide whether SQL is read-only."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Statements that sqlglot reads as an expression.
STATEMENTS = _words(
    """abort attach checkpoint close cluster deallocate detach discard do end exec execute flush handler listen lock
    notify reindex release reset savepoint shutdown start table unlisten unlock vacuum"""
)
WRITING = _words("delete update drop into alter create grant revoke nextval updlock xlock tablockx table :=")
WRITING_IN_SQL_SERVER = WRITING | _words(
    """backup begin checkpoint commit dbcc deny exec execute kill merge reconfigure restore revert rollback setuser
    shutdown use waitfor"""
)
# No statement can start after these.
BEFORE_NAMES = _words(", select from join where and or")
READ_ONLY_PRAGMAS = _words(
    """collation_list compile_options database_list foreign_key_check foreign_key_list freelist_count function_list
    index_info index_list index_xinfo integrity_check page_count quick_check table_info table_list table_xinfo"""
)
# sqlglot has a class for these functions, but they read files or call a service. These are prefixes of class names.
EXTERNAL_FUNCTIONS = (
    "read",
    "ai",
    "ml",
    "predict",
    "generateembedding",
    "generatetext",
    "generatetable",
    "tofile",
    "sleep",
)
# Built-in functions with no side effect, for which sqlglot has no class in some dialect.
PURE_FUNCTIONS = _words(
    """age all any array_dims array_lower array_ndims array_positions array_replace array_to_json array_upper bin btrim
    cardinality charindex choose clock_timestamp col_description conv crc32 curdate current_setting curtime database
    date_format date_part datalength dateadd datename datepart datetime dayname elt eomonth every field find_in_set
    format_type from_unixtime gcd gen_random_uuid getdate getutcdate glob isfinite isnull isnumeric json json_agg
    json_array json_array_elements json_array_elements_text json_array_length json_build_array json_build_object
    json_contains json_each json_each_text json_group_array json_group_object json_length json_object_keys json_query
    json_tree json_typeof json_unquote json_valid json_value jsonb_agg jsonb_array_elements jsonb_array_elements_text
    jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_extract_path
    jsonb_extract_path_text jsonb_object_keys jsonb_path_exists jsonb_path_query jsonb_pretty jsonb_set
    jsonb_strip_nulls jsonb_typeof julianday lcm make_date make_time make_timestamp makedate mid mod monthname now
    num_nonnulls num_nulls obj_description octet_length patindex pg_database_size pg_get_constraintdef pg_get_indexdef
    pg_get_viewdef pg_indexes_size pg_relation_size pg_size_pretty pg_table_size pg_total_relation_size pg_typeof
    phraseto_tsquery plainto_tsquery pragma_table_info printf quote quote_ident quote_literal regexp_match
    regexp_matches regexp_split_to_array regexp_split_to_table row row_to_json sec_to_time similarity sqlite_version
    statement_timestamp std strcmp strftime subdate adddate substring_index sysdate sysdatetime time_format time_to_sec
    timediff timezone to_json to_jsonb to_tsquery to_tsvector total transaction_timestamp trunc ts_headline ts_rank
    unix_timestamp unixepoch version websearch_to_tsquery weekday yearweek"""
)
