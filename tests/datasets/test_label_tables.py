import pytest

from birds.core.errors import RequestError
from tests.datasets.trees import layout_of, make_tree, meanings, pictures

PHOTOS = pictures("photos/a.jpg", "photos/Bé.JPG")
WANTED = {"photos/a.jpg": "cat/train", "photos/Bé.JPG": "dog/val"}
TABLES = {
    "clean": "path,label,split\nphotos/a.jpg,cat,train\nphotos/Bé.JPG,dog,val\n",
    "excel": "\ufeffsep=;\r\nFile Name;Species;Data Set\r\n"
    "photos\\a.jpg;cat;Training\r\n;;\r\nphotos\\Bé.JPG;dog;Valid\r\n",
    "a title and tabs": "Pets\n\nlabel\tsplit\tpath\n"
    "cat\ttrain\t./photos/a.jpg\ndog\tval\tphotos/Bé.JPG",
    "ids": "id,breed,stage\na,cat,train\nbe\u0301,dog,validation\n",
    "another machine": "path,label,split\n"
    "C:\\Users\\me\\photos\\a.jpg,cat,train\n/home/me/photos/Bé.JPG,dog,val\n",
    "an id beside unusual paths": "id,where,label,split\n7,a.jpg,cat,train\n8,Bé.JPG,dog,val\n",
    "a row for each box": "file,class,split,x\na,cat,train,1\na,cat,train,2\nBé,dog,val,1\n",
}


@pytest.mark.parametrize("named", ["labels.csv", "."])
@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(tmp_path, name, named):
    layout = layout_of(make_tree(tmp_path, PHOTOS | {"labels.csv": TABLES[name]}) / named)
    assert meanings(layout) == WANTED and len(layout.files) == 2
    assert not layout.skipped


def test_groups_and_credits(tmp_path):
    table = "path,label,Observation,license,photographer,url\na,cat,7,cc0,Ann,https://a.test/1\n"
    (file,) = layout_of(make_tree(tmp_path, PHOTOS | {"t.csv": table}) / "t.csv").files
    assert (file.tie, file.licence, file.author) == ("list/7", "cc0", "Ann")
    assert file.url == "https://a.test/1"


def test_a_competition_with_the_same_ids_in_train_and_test(tmp_path):
    files = pictures("train/1.png", "train/2.png", "test/1.png", "test/3.png") | {
        "trainLabels.csv": "id,label\n1,frog\n2,ship\n3,deer\n",
        "sampleSubmission.csv": "id,label\n1,cat\n3,cat\n",
    }
    layout = layout_of(make_tree(tmp_path, files))
    labelled = {"train/1.png": "frog/train", "train/2.png": "ship/train"}
    assert meanings(layout) == labelled | {"test/1.png": "-/test", "test/3.png": "-/test"}
    assert layout.skipped["trainLabels.csv, line 4"] == "'3' not found"
    assert meanings(layout_of(tmp_path / "trainLabels.csv")) == labelled


def test_the_label_tells_namesakes_in_class_folders_apart(tmp_path):
    table = "file,label,split\n1.jpg,cat,train\n1.jpg,dog,test\n"
    layout = layout_of(make_tree(tmp_path, pictures("cat/1.jpg", "dog/1.jpg") | {"t.csv": table}))
    assert meanings(layout) == {"cat/1.jpg": "cat/train", "dog/1.jpg": "dog/test"}


def test_a_table_for_each_split(tmp_path):
    tables = {"train.csv": "path,label\na,cat\n", "Validation_set.csv": "path,label\nBé,dog\n"}
    assert meanings(layout_of(make_tree(tmp_path, PHOTOS | tables))) == WANTED


def test_lists_give_the_split_and_folders_the_label(tmp_path):
    files = pictures("images/pie/1.jpg", "images/pie/2.jpg", "images/ice tea/1.jpg") | {
        "meta/train.txt": "pie/1 0\nice tea/1\n",
        "meta/test.txt": "pie/2\n",
        "meta/classes.txt": "pie\nice tea\n",
    }
    assert meanings(layout_of(make_tree(tmp_path, files))) == {
        "images/pie/1.jpg": "pie/train",
        "images/pie/2.jpg": "pie/test",
        "images/ice tea/1.jpg": "ice tea/train",
    }


def test_a_file_in_two_splits_or_classes_is_kept_in_both(tmp_path):
    table = "path,label,split\na,cat,train\na,cat,test\nBé,cat,train\nBé,dog,train\n"
    layout = layout_of(make_tree(tmp_path, PHOTOS | {"t.csv": table}))
    assert [(file.label, file.split) for file in layout.files] == [
        *[("cat", "train"), ("dog", "train")],
        *[("cat", "train"), ("cat", "test")],
    ]


def test_several_folds_need_a_choice(tmp_path):
    lists = {"train1.txt": "a", "test1.txt": "Bé", "train2.txt": "Bé", "test2.txt": "a"}
    with pytest.raises(RequestError, match="more than one split"):
        layout_of(make_tree(tmp_path, PHOTOS | lists))


CLASS_FOLDERS = pictures("cat/1.jpg", "cat/2.jpg", "dog/1.jpg", "dog/9.jpg")


@pytest.mark.parametrize(
    ("cat", "dog", "wanted"),
    [("cat", "dog", "dog/-"), ("0", "1", "dog/-"), ("Felis", "Canis", "Canis/-")],
)
def test_a_table_that_agrees_with_the_folders(tmp_path, cat, dog, wanted):
    table = f"path,label\ncat/1.jpg,{cat}\ncat/2.jpg,{cat}\ndog/1.jpg,{dog}\n"
    found = meanings(layout_of(make_tree(tmp_path, CLASS_FOLDERS | {"t.csv": table})))
    assert found["dog/1.jpg"] == found["dog/9.jpg"] == wanted


def test_a_table_that_disagrees_with_the_folders_needs_a_choice(tmp_path):
    table = "path,label\ncat/1.jpg,cat\ncat/2.jpg,dog\ndog/1.jpg,dog\n"
    make_tree(tmp_path, CLASS_FOLDERS | {"t.csv": table})
    with pytest.raises(RequestError, match=r"cat/2\.jpg is 'cat' by its place and 'dog' by the"):
        layout_of(tmp_path).require_labels("pets")
    assert meanings(layout_of(tmp_path, labels="folders"))["cat/2.jpg"] == "cat/-"
    assert meanings(layout_of(tmp_path, labels="table"))["cat/2.jpg"] == "dog/-"
    assert meanings(layout_of(tmp_path / "t.csv"))["cat/2.jpg"] == "dog/-"


def test_a_table_outranks_folders_that_have_nothing_to_do_with_it(tmp_path):
    rows = {f"{site}/{n}.jpg": label for site in "ab" for n, label in enumerate(("fox", "elk"))}
    table = "path,label\n" + "".join(f"{path},{label}\n" for path, label in rows.items())
    layout = layout_of(make_tree(tmp_path, pictures(*rows, "a/9.jpg") | {"t.csv": table}))
    assert {file.source: file.label for file in layout.files} == rows | {"a/9.jpg": None}


def test_a_missing_file_is_not_replaced_by_its_namesake(tmp_path):
    files = pictures("1.jpg", "2.jpg", "old/3.jpg", "a/4.jpg", "b/4.jpg")
    table = "path,label\n1.jpg,x\n2.jpg,y\n3.jpg,x\n"
    make_tree(tmp_path, files | {"t.csv": table, "u.csv": "path,label\n3,x\n4,y\n"})
    assert layout_of(tmp_path / "t.csv").skipped == {"t.csv, line 4": "'3.jpg' not found"}
    assert layout_of(tmp_path / "u.csv").skipped == {
        "u.csv, line 3": "'4' could be a/4.jpg, b/4.jpg"
    }


@pytest.mark.parametrize("path", ["../photos/a.jpg", "photos/a.jpg", "{root}/photos/a.jpg"])
def test_a_named_table_may_point_outside_its_folder(tmp_path, path):
    table = f"path,label\n{path.format(root=tmp_path)},cat\n"
    make_tree(tmp_path, PHOTOS | {"meta/t.csv": table})
    assert meanings(layout_of(tmp_path / "meta/t.csv")) == {"photos/a.jpg": "cat/-"}


def test_another_column_of_labels(tmp_path):
    make_tree(tmp_path, PHOTOS | {"t.csv": "image,Art\na,cat\nBé,NA\n"})
    for path in (tmp_path, tmp_path / "t.csv"):
        with pytest.raises(RequestError, match=r"columns are: image, Art.*--label-column"):
            layout_of(path).require_labels("pets")
        found = meanings(layout_of(path, label_column="art"))
        assert found == {"photos/a.jpg": "cat/-", "photos/Bé.JPG": "-/-"}


@pytest.mark.parametrize("named", ["t.csv", "."])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("photos/a.jpg,cat\nphotos/Bé.JPG,dog\n", "Give it a header row"),
        ("path,label,split\na,cat,fold 3\n", "line 2: 'fold 3' is no split"),
        ("path,label,use\na,cat,train\na,cat,test\nBé,dog,tesst\n", "'tesst' is no split"),
        ("path,label\na,cat, tabby\n", "line 2 has more cells"),
        ("path;label\nBé;dog\n".encode("cp1252"), "Save it as 'CSV UTF-8'"),
    ],
)
def test_a_doubtful_table_gets_a_message(tmp_path, table, message, named):
    with pytest.raises(RequestError, match=message):
        layout_of(make_tree(tmp_path, PHOTOS | {"t.csv": table}) / named).require_labels("pets")


def test_a_broken_table_of_splits_is_not_passed_over(tmp_path):
    make_tree(tmp_path, CLASS_FOLDERS | {"t.csv": "path,label,split\ncat/1.jpg,cat,tesst\n"})
    with pytest.raises(RequestError, match="'tesst' is no split"):
        layout_of(tmp_path).require_labels("pets")
    assert meanings(layout_of(tmp_path, labels="folders"))["cat/1.jpg"] == "cat/-"


def test_a_table_about_something_else_changes_nothing(tmp_path):
    tables = {"classes.csv": "id,class\n1,dog\n2,cat\n", "fees.csv": b"fee\n\xa3 3,4\n"}
    layout = layout_of(
        make_tree(tmp_path, pictures("cat/1.jpg", "dog/2.jpg", "dog/3.jpg") | tables)
    )
    assert meanings(layout) == {"cat/1.jpg": "cat/-", "dog/2.jpg": "dog/-", "dog/3.jpg": "dog/-"}
