//! JavaScript: npm, tape under nyc, and ESLint.

use super::{Edit, Project, Run, Search, Write};

const TEST: &str = "'use strict';

var parse = require('../');
var test = require('tape');

test('other bases', function (t) {
\tt.equal(parse([\"--mask\", '0b101']).mask, 5);
\tt.end();
});
";

#[tokio::test]
#[ignore = "needs bubblewrap, Node, minimist and the npm registry"]
async fn minimist_goes_from_issue_to_merge() {
    let project = Project {
        release: "minimist-1.2.8",
        gitignore: "coverage/\npackage-lock.json\n",
        ci: &[
            "test -d \"$CACHE/node_modules\" || { npm install --no-audit --no-fund && mv node_modules \"$CACHE\"; }",
            "ln -s \"$CACHE/node_modules\" .",
            "npm run tests-only",
            "npm run lint -- --quiet",
        ],
        test_command: "npm run tests-only",
        issue: "Read binary numbers",
        implement: &[
            Run("npm install --no-audit --no-fund && npm run tests-only", "# pass  153"),
            Search(r"^function isNumber\(x\) \{$", "index.js:13:"),
            Edit(
                "index.js",
                "(x) {\n\tif (typeof x",
                "(x) {\n\tif ((/^0b[01]+$/i).test(x)) { return true; }\n\tif (typeof x",
            ),
            Write("test/bases.js", TEST),
            Run("npm run tests-only", "# pass  154"),
        ],
        complaint: "Strings must use singlequote",
        fix_pipeline: &[
            Run("! npm run lint -- --quiet", "Strings must use singlequote"),
            Edit("test/bases.js", "\"--mask\"", "'--mask'"),
            Run("npm run lint -- --quiet && echo clean", "clean"),
        ],
        review: ("index.js", "if ((/^0b", "File modes are octal. Can you take 0o755 too?"),
        address_review: &[
            Edit("index.js", "^0b[01]+$", "^0(?:b[01]+|o[0-7]+)$"),
            Edit("test/bases.js", "\tt.end();", "\tt.equal(parse(['--mode', '0o755']).mode, 493);\n\tt.end();"),
            Run("npm run tests-only", "# pass  155"),
        ],
        evidence: "fail before the change, and pass after it.",
        passed: "# pass  155",
    };
    project.goes_from_issue_to_merge().await;
}
