-- A project's number means nothing without its forge.
ALTER TABLE bindings ADD COLUMN forge TEXT NOT NULL DEFAULT 'gitlab';

-- A gate says what kind it is.
UPDATE runs SET record = json_set(
    json_remove(record, '$.activity.gate.step', '$.activity.gate.budget'),
    '$.activity.gate.kind',
    json(CASE
        WHEN record ->> '$.activity.gate.step' IS NOT NULL THEN json_object('process', record ->> '$.activity.gate.step')
        WHEN record ->> '$.activity.gate.budget' IS NOT NULL THEN json_object('budget', record ->> '$.activity.gate.budget')
        WHEN record ->> '$.activity.gate.gate.question' LIKE 'The run failed: %' THEN '"failure"'
        WHEN record ->> '$.activity.gate.gate.question' LIKE 'This issue is confidential%' THEN '"clearance"'
        ELSE '"objections"'
    END)
) WHERE json_type(record, '$.activity.gate') = 'object';

-- What only GitLab's adapter reads of a merge request goes into its memo.
UPDATE merge_requests SET record = json_set(
    json_remove(record, '$.retargeted_at_note', '$.approved_heads', '$.undated_approvals', '$.without_triggers'),
    '$.memo',
    json_object(
        'retargeted_at_note', coalesce(record ->> '$.retargeted_at_note', 0),
        'approved_heads', json(coalesce(record -> '$.approved_heads', '{}')),
        'undated_approvals', json(coalesce(record -> '$.undated_approvals', '{}'))
    )
);
