def test_identity(gateway):
    assert gateway.as_("ana").get("/v1/identity").json()["principal"] == "ana"
