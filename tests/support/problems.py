def assert_problem(response, status, *words):
    problem = response.json()
    assert (response.status_code, problem.get("status")) == (status, status), problem
    assert response.headers["content-type"] == "application/problem+json", response.headers
    assert problem["title"], problem
    assert [word for word in words if word not in problem["detail"]] == [], problem
