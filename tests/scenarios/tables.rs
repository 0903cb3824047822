//! One table, as each tool exports it, gives one result.

use serde_json::json;

use crate::world::{Reply, World};

/// Imports into a new world that has the objects `avatars/1.jpg` and `avatars/é.jpg`.
fn import(table: impl AsRef<[u8]>, flags: &str) -> (World, Reply) {
    let world = World::local();
    world.plant(&["avatars/1.jpg", "avatars/é.jpg"]);
    world.write("table", table);
    let reply = world.run(format!("import table {flags}"));
    (world, reply)
}

#[track_caller]
fn reads_the_same(table: impl AsRef<[u8]>, flags: &str) {
    let (world, reply) = import(table, flags);
    reply.exits(0).with(json!({ "rows": 3, "imported": 2, "empty": 1 }));
    world.serves("1", "avatars/1.jpg");
    world.serves("auth0|b", "avatars/é.jpg");
}

#[test]
fn psql() {
    reads_the_same("owner,key\n1,avatars/1.jpg\nauth0|b,avatars/é.jpg\n3,\n", "");
    reads_the_same("1\tavatars/1.jpg\nauth0|b\tavatars/é.jpg\n3\t\\N\n", "--owner-column 1 --key-column 2");
    reads_the_same(
        "  owner  |      key      \n---------+---------------\n 1       | avatars/1.jpg\n auth0|b | avatars/é.jpg\n 3       | \n(3 rows)\n\n",
        "",
    );
}

#[test]
fn mysql() {
    reads_the_same(
        "id\tname\tavatar\n1\ta\tavatars/1.jpg\nauth0|b\tb\tavatars/é.jpg\n3\tc\tNULL\n",
        "--owner-column id --key-column avatar",
    );
    let rule = "+---------+---------------+\n";
    let rows = "| 1       | avatars/1.jpg |\n| auth0|b | avatars/é.jpg |\n| 3       | NULL          |\n";
    reads_the_same(
        format!("{rule}| owner   | key           |\n{rule}{rows}{rule}3 rows in set (0.00 sec)\n"),
        "",
    );
}

#[test]
fn sqlite3() {
    reads_the_same("owner|key\n1|avatars/1.jpg\n\"auth0|b\"|avatars/é.jpg\n3|\n", "");
    reads_the_same(
        "[{\"owner\":1,\"key\":\"avatars/1.jpg\"},\n{\"owner\":\"auth0|b\",\"key\":\"avatars/é.jpg\"},\n{\"owner\":3,\"key\":null}]\n",
        "",
    );
}

#[test]
fn json_lines() {
    let rows = [
        r#"{"owner":1,"key":"avatars\/1.jpg","tags":[{}]}"#,
        r#"{"Owner":"auth0|b","key":"avatars/\u00e9.jpg"}"#,
        r#"{"owner":3,"key":""}"#,
    ];
    reads_the_same(rows.join("\r\n\r\n"), "");
    reads_the_same(format!("[{}]", rows.join(",")), "");
    let array: serde_json::Value = serde_json::from_str(&format!("[{}]", rows.join(","))).unwrap();
    reads_the_same(format!("{array:#}"), "");
}

/// Parsed anew at each brace, the first object would take hours.
#[test]
fn json_with_a_field_on_each_line_and_many_braces() {
    let braces = "\"a\":{},\n".repeat(100_000);
    let rows = [
        format!("{{\n{braces}\"owner\":1,\"key\":\"avatars/1.jpg\"\n}}"),
        "{\n\"note\":\"\\\"}\",\n\"owner\":\"auth0|b\",\"key\":\"avatars/é.jpg\"\n}".to_owned(),
        "{\n\"note\":\"{\",\n\"owner\":3,\"key\":null\n}".to_owned(),
    ];
    reads_the_same(format!("[\n{}\n]", rows.join(",\n")), "");
}

#[test]
fn an_imported_object_larger_than_any_upload_is_not_read_into_memory() {
    let world = World::local();
    world.plant(&["avatars/1.jpg"]);
    let object = std::fs::File::options().write(true).open(world.path("objects/avatars/1.jpg")).unwrap();
    object.set_len((100 << 20) + 1).unwrap();
    world.write("table", "owner,key\n1,avatars/1.jpg\n");
    world.run("import table").exits(0);

    world.run("download 1 -o copy.jpg").fails(1, "at most 100 MiB");

    assert!(!world.path("copy.jpg").exists());
}

#[test]
fn spreadsheets() {
    let table = "Users, January;;\r\n;;\r\nNote; Owner ;KEY\r\n\"two\r\nlines\";1; avatars/1.jpg \r\n;;\r\n;auth0|b;avatars/é.jpg\r\n;3;\r\n";
    reads_the_same(format!("\u{feff}{table}"), "");
    reads_the_same(table.replace("\r\n", "\r"), "");
    let unicode_text = format!("\u{feff}{}", table.replace(';', "\t"));
    reads_the_same(unicode_text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "");
}

#[test]
fn decomposed_accents_and_a_capitalised_default_slot() {
    reads_the_same("owner,key,slot\n1,avatars/1.jpg,Default\nauth0|b,avatars/e\u{301}.jpg,\n3,,\n", "");
}

#[test]
fn an_id_that_looks_reformatted_is_taken_only_as_a_json_string() {
    for owner in ["1.2E+11", "42.0", "\"1,234\"", "1.234", "４２", "#N/A", "#DIV/0!"] {
        import(format!("owner,key\n{owner},avatars/1.jpg\n"), "").1.exits(3).says("reformatted");
    }
    import(r#"{"owner":42.0,"key":"avatars/1.jpg"}"#, "").1.exits(3).says("reformatted");
    import(r#"{"owner":"42.0","key":"avatars/1.jpg"}"#, "").1.exits(0);
}

#[test]
fn slots_and_relative_keys() {
    let (world, reply) =
        import("owner,kind,key\n1,,1.jpg\n1,banner,é.jpg\n", "--slot-column kind --relative");
    reply.exits(0).with(json!({ "imported": 2 }));
    world.run("show 1 --slot banner").exits(0).with(json!({ "key": "avatars/é.jpg" }));
}

#[test]
fn a_refusal_names_the_line_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let table = "title\n\nowner,key,note\n\n\n1,avatars/gone,\"a\nb\"\n\n1.2E+11,avatars/1.jpg\n3"
            .replace('\n', end);
        let refusals = json!([{ "line": 6 }, { "line": 9, "owner": "1.2E+11" }, { "line": 10 }]);
        import(table, "")
            .1
            .exits(3)
            .with(json!({ "refusals": refusals }))
            .says("spreadsheet has reformatted");
    }
}

#[test]
fn a_json_row_without_the_key_column_is_refused_and_not_taken_for_no_image() {
    let (_, reply) = import("{\"owner\":1,\"avatar\":\"avatars/1.jpg\"}\n{\"owner\":2,\n", "");
    reply.exits(3).with(json!({ "empty": 0, "refused": 2 })).says("named `key`").says("not a JSON object");
}

#[test]
fn a_key_inside_a_json_value_is_protected() {
    let rows = [r#"{"owner":1,"key":{"url":"avatars/1.jpg"}}"#, r#"{"owner":2,"key":["avatars/é.jpg"]}"#];
    import(rows.join("\n"), "").1.exits(3).with(json!({ "refused": 2, "protected": 2 }));
}

#[test]
fn the_key_of_a_wide_row_with_a_cell_too_many_is_protected() {
    let wide = |cell: &str| format!("{cell},").repeat(100);
    let table = format!("owner,{}key\n1,{}Smith, Jo,avatars/1.jpg\n", wide("note"), wide("x"));
    import(table, "").1.exits(3).with(json!({ "refused": 1, "protected": 1 }));
}

#[test]
fn a_control_character_on_a_line_of_its_own_does_not_end_the_table() {
    let json = "{\"owner\":1,\"key\":\"avatars/1.jpg\"}\n\x1e\n{\"owner\":2,\"key\":\"avatars/é.jpg\"}";
    for table in ["owner,key\n1,avatars/1.jpg\n\x1e\n2,avatars/é.jpg\n", json] {
        import(table, "").1.exits(3).with(json!({ "imported": 2, "refused": 1 }));
    }
}

#[test]
fn an_inline_image_and_swapped_columns_are_refused_without_repeating_them() {
    let inline = format!("data:image/png;base64,{}", "AAAA/".repeat(200_000));
    let (_, reply) = import(format!("owner,key\n1,{inline}\nhttps://h/a.jpg?sig=hush,2\n"), "");
    reply.exits(3).with(json!({ "refused": 2 }));
    assert!(reply.stdout.len() < 2_000 && !reply.stdout.contains("hush"), "{reply}");
}

#[test]
fn the_last_of_endless_rows_for_one_slot_is_refused_like_the_others() {
    let table = format!("owner,key\n1,avatars/é.jpg\n{}1,avatars/1.jpg\n", "1,\n".repeat(49_999));
    import(table, "").1.exits(3).with(json!({ "imported": 0, "refused": 50_001, "protected": 2 }));
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_whole() {
    let tables: [(&[u8], &str); 10] = [
        (b"owner|key|name\n1|a|\"Bob\n2|b|Cy\n3|c|5ft 3\"\n", "line 2 of the table opens a quote"),
        (
            b"| owner | key   |\n| 1     | avata |\n|       | rs/1  |\n",
            "line 3 of the table has a key and no owner",
        ),
        (
            b"owner,key\n1,avatars/1.jpg\nkey,owner\navatars/2.jpg,2\n",
            "line 3 of the table is a second header",
        ),
        (b"\n", "has no rows"),
        (b"owner,key\n", "has no rows"),
        (b"1,avatars/1.jpg\n", "--owner-column"),
        (b"owner,key,Key\n1,a,b\n", "2 columns named `key`"),
        (b"owner,key\n1,avatars/1.jpg\n2,avatars/\xe9.jpg\n", "line 3 of the table is not UTF-8"),
        (b"owner,key,note\n1,avatars/1.jpg,\"a\n2,avatars/2.jpg,b\n", "line 2 of the table opens a quote"),
        (b"owner,key\n1,\"avatars/1.jpg\n2,avatars/2.jpg\"\n", "line 2 of the table opens a quote"),
    ];
    for (table, message) in tables {
        let (world, reply) = import(table, "");
        reply.fails(2, message);
        assert!(!world.database.exists());
    }
}
