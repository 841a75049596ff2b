"""What a run leaves for people and for CI: the terminal table, the summary and Allure."""
