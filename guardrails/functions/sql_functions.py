"""The built-in SQL functions that are known to have no side effect."""

# sqlglot has a class for most common functions, and those count as pure, except these: they read files, call a service
# or wait. These are prefixes of class names.
EXTERNAL = ("read", "ai", "ml", "predict", "generateembedding", "generatetext", "generatetable", "tofile", "sleep")
# A function in this schema is the built-in one of the same name.
BUILT_IN_SCHEMA = "pg_catalog"

# The functions for which sqlglot has no class in some dialect.
_BY_SUBJECT = (
    # Dates and times
    """add_months adddate addtime age clock_timestamp convert_timezone convert_tz curdate curtime date date_add date_bin
    date_bucket date_diff date_format date_from_parts date_parse date_part date_sub date_trunc dateadd datediff
    datediff_big datefromparts datename datepart daterange datetime datetime2fromparts datetime_bucket datetimefromparts
    datetrunc day dayname dayofmonth dayofweek dayofweekiso dayofyear eomonth epoch epoch_ms epoch_us format_datetime
    from_days from_iso8601_date from_iso8601_timestamp from_unixtime get_format getdate getutcdate histogram hour
    int4range int8range interpolate isdate isempty isfinite julianday justify_days justify_hours justify_interval
    last_day localtime localtimestamp locf lower_inc lower_inf make_date make_interval make_time make_timestamp
    make_timestamptz makedate maketime microsecond minute month monthname months_between next_day now numrange
    numtodsinterval numtoyminterval period_add period_diff previous_day quarter range_agg range_merge sec_to_time second
    statement_timestamp strftime strptime subdate subtime switchoffset sysdate sysdatetime sysdatetimeoffset
    systimestamp sysutcdatetime time time_bucket time_bucket_gapfill time_format time_from_parts time_slice time_to_sec
    timeadd timediff timefromparts timeofday timestamp timestamp_bucket timestamp_from_parts timestamp_ltz_from_parts
    timestamp_ntz_from_parts timestamp_tz_from_parts timestampadd timestampdiff timezone to_date to_days to_seconds
    to_time to_timestamp to_timestamp_ltz to_timestamp_ntz to_timestamp_tz to_unixtime todatetimeoffset today
    transaction_timestamp try_strptime try_to_date try_to_time try_to_timestamp try_to_timestamp_ltz
    try_to_timestamp_ntz try_to_timestamp_tz tsrange tstzrange unix_date unix_micros unix_millis unix_seconds
    unix_timestamp unixepoch upper_inc upper_inf utc_date utc_time utc_timestamp week weekday weekiso weekofyear year
    yearofweek yearofweekiso yearweek""",
    # Text
    """abbrev ascii base64_decode_string base64_encode bin_to_uuid binary_checksum bit_length broadcast btrim char
    char_length charindex checksum checksum_agg chr code_points_to_bytes code_points_to_string concat concat_ws contains
    contains_substr convert_from convert_to crc32 datalength decode difference dmetaphone edit_distance editdistance elt
    encode ends_with endswith export_set family farm_fingerprint field find_in_set format from_base32 from_base64
    from_hex gen_random_uuid generate_uuid glob hash hash_agg hashbytes hashtext hex hex_decode_string hex_encode host
    ilike inet6_aton inet6_ntoa inet_aton inet_ntoa initcap instr is_ipv4 is_ipv6 is_uuid jaro_winkler_similarity
    jarowinkler_similarity left len length levenshtein like locate lpad ltrim make_set masklen md5 metaphone mid mod
    nchar netmask network newid normalize normalize_and_casefold numnode oct octet_length ord parse_ident parse_url
    parsename patindex phraseto_tsquery plainto_tsquery position printf quote quote_ident quote_literal quote_nullable
    quotename regexp regexp_contains regexp_count regexp_extract regexp_extract_all regexp_full_match regexp_instr
    regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_table regexp_substr regexp_substr_all repeat
    replicate reverse right rlike rpad rtrim safe_convert_bytes_to_string setweight sha sha1 sha2 sha224 sha256 sha384
    sha512 similarity soundex space split split_part split_to_table starts_with startswith str strcmp
    strict_word_similarity string_escape string_split string_to_array string_to_table strpos strtok
    strtok_split_to_table strtok_to_array stuff substring_index to_ascii to_base32 to_base64 to_binary to_boolean
    to_char to_code_points to_hex to_tsquery to_tsvector to_varchar translate try_to_binary try_to_boolean ts_headline
    ts_rank ts_rank_cd tsvector_to_array unaccent unhex unicode url_decode url_encode uuid uuid_generate_v4 uuid_string
    uuid_to_bin websearch_to_tsquery word_similarity""",
    # Numbers and statistics
    """acos acosd acosh all any any_value approx_count_distinct approx_percentile approx_quantiles approx_top_count
    approx_top_k approx_top_sum arg_max arg_min asin asind asinh atan atan2 atan2d atand atanh atn2 bin bit_and
    bit_count bit_or bit_xor bitand bitnot bitor bitshiftleft bitshiftright bitxor bool_and bool_or booland booland_agg
    boolnot boolor boolor_agg boolxor cbrt ceiling choose conditional_change_event conditional_true_event conv corr cos
    cosd cosh cosine_distance cot coth count_big count_if countif covar_pop covar_samp csc cume_dist degrees dense_rank
    div div0 div0null equal_null euclidean_distance every exp factorial first gcd get_bit get_byte getbit
    greatest_ignore_nulls grouping grouping_id haversine hll hll_count.extract hll_count.init hll_count.merge
    hll_count.merge_partial ieee_divide iff ifnull iif inner_product is_inf is_nan isinf isnan isnull isnumeric kurtosis
    l2_distance last lcm least_ignore_nulls likelihood likely listagg ln log log10 log2 logical_and logical_or max_by
    median min_by min_scale mode normal ntile nullifzero num_nonnulls num_nulls nvl nvl2 parse_bignumeric parse_numeric
    percent_rank percentile percentile_approx pi pow quantile quantile_cont quantile_disc radians rand random
    range_bucket rank ratio_to_report regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy
    regr_syy safe_add safe_divide safe_multiply safe_negate safe_subtract scale sec seq1 seq2 seq4 seq8 sign sin sind
    sinh skew skewness square std stdev stdevp tan tand tanh to_decimal to_double to_number to_numeric total trim_scale
    trunc truncate try_to_decimal try_to_double try_to_number try_to_numeric typeof uniform unlikely var variance_pop
    variance_samp varp vector_cosine_similarity vector_dims vector_norm width_bucket zeroblob zeroifnull""",
    # Arrays, objects and JSON
    """akeys array_append array_cat array_compact array_concat array_concat_agg array_construct array_construct_compact
    array_contains array_dims array_distinct array_except array_fill array_first array_flatten array_generate_range
    array_insert array_intersection array_last array_length array_lower array_max array_min array_ndims array_position
    array_positions array_prepend array_remove array_replace array_reverse array_size array_slice array_sort
    array_to_json array_to_string array_union_agg array_unique_agg array_upper arrayagg arrays_overlap arrays_zip
    as_array as_boolean as_char as_date as_decimal as_double as_integer as_number as_object as_varchar avals bool
    cardinality check_json element_at extractvalue flatten float64 generate_array generate_date_array generate_series
    generate_subscripts generate_timestamp_array generator get get_ignore_case get_path hstore hstore_to_json int64
    is_array is_boolean is_char is_date is_decimal is_double is_integer is_null_value is_object is_varchar isjson json
    json_agg json_array json_array_elements json_array_elements_text json_array_length json_arrayagg json_build_array
    json_build_object json_contains json_contains_path json_depth json_each json_each_text json_extract_array
    json_extract_path json_extract_path_text json_extract_scalar json_extract_string json_extract_string_array
    json_group_array json_group_object json_insert json_keys json_length json_merge_patch json_merge_preserve
    json_modify json_object json_object_agg json_object_keys json_objectagg json_overlaps json_patch
    json_populate_record json_populate_recordset json_pretty json_query json_query_array json_quote json_remove
    json_replace json_search json_set json_strip_nulls json_to_record json_to_recordset json_tree json_type json_typeof
    json_unquote json_valid json_value json_value_array jsonb jsonb_agg jsonb_array_elements jsonb_array_elements_text
    jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_extract jsonb_extract_path
    jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_agg jsonb_object_keys jsonb_path_exists
    jsonb_path_match jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_populate_record
    jsonb_populate_recordset jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_to_record jsonb_to_recordset jsonb_typeof
    lax_bool lax_float64 lax_int64 lax_string list list_aggregate list_contains list_distinct list_extract list_sort
    list_value map_keys map_values net.host net.ip_from_string net.ip_net_mask net.ip_to_string net.ip_trunc
    net.ipv4_from_int64 net.ipv4_to_int64 net.public_suffix net.reg_domain net.safe_ip_from_string object_agg
    object_construct object_construct_keep_null object_delete object_insert object_keys object_pick offset openjson
    ordinal parse_json parse_xml range regexp_split_to_array row row_to_json safe_offset safe_ordinal skeys string
    strip_null_value struct_pack svals to_array to_json to_json_string to_jsonb to_object to_variant try_parse_json
    xmlget xpath xpath_exists""",
    # The session and the catalogue
    """changes charset coercibility col_description col_length col_name collation columnproperty connection_id
    current_account current_catalog current_database current_region current_role current_schema current_schemas
    current_setting current_user current_version current_warehouse database databasepropertyex db_id db_name enum_first
    enum_last enum_range format_type found_rows has_any_column_privilege has_column_privilege has_database_privilege
    has_function_privilege has_schema_privilege has_sequence_privilege has_table_privilege inet_client_addr
    inet_server_addr inet_server_port last_insert_rowid obj_description object_definition object_id object_name
    object_schema_name objectproperty pg_backend_pid pg_blocking_pids pg_column_size pg_current_wal_lsn pg_database_size
    pg_encoding_to_char pg_function_is_visible pg_get_constraintdef pg_get_expr pg_get_function_arguments
    pg_get_function_identity_arguments pg_get_function_result pg_get_functiondef pg_get_indexdef pg_get_partkeydef
    pg_get_ruledef pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_has_role pg_indexes_size
    pg_is_in_recovery pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_partition_tree
    pg_postmaster_start_time pg_relation_size pg_size_bytes pg_size_pretty pg_table_is_visible pg_table_size
    pg_tablespace_size pg_total_relation_size pg_type_is_visible pg_typeof pg_wal_lsn_diff pragma_database_list
    pragma_foreign_key_list pragma_index_info pragma_index_list pragma_index_xinfo pragma_table_info pragma_table_list
    pragma_table_xinfo row_count schema schema_id schema_name serverproperty session_user shobj_description
    sqlite_source_id sqlite_version suser_name suser_sname system_user to_regclass to_regnamespace to_regproc
    to_regprocedure to_regrole to_regtype total_changes type_name user user_name version""",
    # Geography
    """box circle earth_box earth_distance geometrytype h3_cell_to_boundary h3_cell_to_parent h3_cell_to_point
    h3_latlng_to_cell h3_point_to_cell ll_to_earth point polygon postgis_version s2_cellidfrompoint s2_coveringcellids
    st_angle st_area st_asbinary st_asewkb st_asewkt st_asgeojson st_askml st_asmvt st_asmvtgeom st_assvg st_astext
    st_aswkb st_aswkt st_azimuth st_boundary st_boundingbox st_buffer st_bufferwithtolerance st_centroid st_centroid_agg
    st_closestpoint st_clusterdbscan st_clusterkmeans st_collect st_collectionextract st_concavehull st_contains
    st_containsproperly st_convexhull st_coveredby st_covers st_crosses st_difference st_dimension st_disjoint
    st_distance st_distance_sphere st_distancesphere st_distancespheroid st_dump st_dumppoints st_dwithin st_endpoint
    st_envelope st_equals st_expand st_extent st_exteriorring st_flipcoordinates st_force2d st_geogfrom
    st_geogfromgeohash st_geogfromgeojson st_geogfromtext st_geogfromwkb st_geogfromwkt st_geogpoint
    st_geogpointfromgeohash st_geographyfromtext st_geographyfromwkb st_geographyfromwkt st_geohash st_geometryfromtext
    st_geometryfromwkb st_geometryfromwkt st_geometryn st_geometrytype st_geomfromewkb st_geomfromewkt
    st_geomfromgeohash st_geomfromgeojson st_geomfromtext st_geomfromwkb st_geomfromwkt st_hausdorffdistance
    st_interiorrings st_intersection st_intersection_agg st_intersects st_intersectsbox st_isclosed st_iscollection
    st_isempty st_isring st_issimple st_isvalid st_latitude st_length st_lineinterpolatepoint st_linelocatepoint
    st_linemerge st_linesubstring st_longitude st_makeenvelope st_makegeompoint st_makeline st_makepoint st_makepolygon
    st_makepolygonoriented st_makevalid st_maxdistance st_multi st_npoints st_numgeometries st_numpoints st_overlaps
    st_perimeter st_point st_pointfromtext st_pointn st_pointonsurface st_polygon st_project st_relate st_segmentize
    st_setsrid st_shortestline st_simplify st_simplifypreservetopology st_snaptogrid st_srid st_startpoint st_subdivide
    st_symdifference st_touches st_transform st_translate st_union st_union_agg st_within st_x st_xmax st_xmin st_y
    st_ymax st_ymin st_z to_geography to_geometry try_to_geography try_to_geometry""",
)
PURE = frozenset(" ".join(_BY_SUBJECT).split())
