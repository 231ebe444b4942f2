import pytest

from svmq.core.model.sensitive import characteristic_of, citation_cautions, feature_cautions

NAMED_FOR = {
    "sex": "SEX gender CODE_GENDER personal_status_sex applicantsex isFemale Género sex2",
    "marital status": "MARRIAGE marital-status MaritalStatus maritalstatus NAME_FAMILY_STATUS married",
    "race": "race applicantEthnicity derived_race RACECODE co_applicant_race_1 black",
    "religion": "Religion religious_affiliation",
    "origin": "foreign_worker native-country Nationality country_of_origin CountryOfBirth origin",
}
OTHERS = (
    "Essex middlesex_branch trace_id origination_date original_amount loan_origin grace_period terrace "
    "foreign_currency black_list good_faith_estimate employment_status family_size country email engendered #"
)


@pytest.mark.parametrize(("kind", "names"), [*NAMED_FOR.items(), (None, OTHERS)])
def test_names_are_recognised_as_people_write_them(kind, names):
    assert {name: characteristic_of(name) for name in names.split()} == dict.fromkeys(names.split(), kind)


def test_a_caution_names_only_the_columns_concerned():
    (caution,) = feature_cautions(["SEX", "debt", "MARRIAGE"])
    (cited,) = citation_cautions({"SEX": 39, "debt": 100, "MARRIAGE": 0}, 100)

    assert '"SEX", "MARRIAGE", which may stand for sex or marital status' in caution
    assert '"SEX", which may stand for sex, in 39 of the 100 rows' in cited
    assert feature_cautions(["debt"]) == []
